"""Rollback netcode: two peers send only their inputs, over a late link, and end on the same bits.

A peer does not wait for the other's input. It guesses that the last one still holds. When a guess turns out wrong, it
restores the snapshot from before that step and plays the steps since then again. The game's own state is in
components, so the snapshot and the hash cover it.
"""

import random

import ecs_physics as ep

STEPS = 300
Input = tuple[float, float, bool]  # the way to roll along x and z, and whether to throw a crate
IDLE: Input = (0.0, 0.0, False)
CRATE = ep.Box((0.4, 0.4, 0.4))


@ep.component
class Player:
    x: float = 0.0
    z: float = 0.0
    throws: bool = False
    cooldown: float = 0.0  # s
    score: int = 0

    def earn(self, points: int) -> None:
        self.score += points


@ep.component
class Crate:
    thrower: ep.Entity


@ep.system(writes=[Player])
def control(player: Player, body: ep.RigidBody, entity: ep.Entity, world: ep.World, dt: float) -> None:
    body.apply_force((2000 * player.x, 0, 2000 * player.z))
    player.cooldown -= dt
    if player.throws and player.cooldown <= 0:
        player.cooldown = 0.25
        above = ep.Transform(entity.transform.position + ep.Vector(0, 1.5, 0))
        world.spawn(above, ep.Velocity((0, 4, -9)), ep.RigidBody(mass=20), ep.Collider(CRATE), Crate(entity))


@ep.system
def burst(crate: Crate, entity: ep.Entity, world: ep.World) -> None:
    """A crate that hits something loose is gone, and earns its thrower a point."""
    for event in entity.events:
        if event.kind == "contact_begin" and event.a.rigid_body and event.b.rigid_body:
            crate.thrower.get(Player).earn(1)
            world.despawn(entity)
            break


def arena() -> ep.World:
    world = ep.load_scene("pyramid")
    for x in (-4, 4):
        world.spawn(ep.Transform((x, 0.6, 5)), ep.RigidBody(mass=200), ep.Collider(ep.Sphere(0.6)), Player())
    world.scheduler.add(control)
    world.scheduler.add(burst)
    return world


def play(world: ep.World, inputs: list[Input]) -> None:
    """One step, which depends on nothing but the world and the inputs."""
    players = world.query(Player)[Player]
    players.x, players.z, players.throws = zip(*inputs, strict=True)
    world.step()


class Peer:
    def __init__(self, player: int) -> None:
        self.player, self.world, self.rollbacks = player, arena(), 0
        self.own: list[Input] = []
        self.received: list[Input] = []
        self.unconfirmed: dict[int, tuple[bytes, Input]] = {}  # by step: the state before it, and the guess

    def tick(self, own: Input | None, arrived: list[Input]) -> None:
        self.own += [own] if own else []
        confirmed, self.received = len(self.received), self.received + arrived
        for step in range(confirmed, min(len(self.received), self.world.step_count)):
            snapshot, guess = self.unconfirmed[step]
            if guess != self.received[step]:
                self.world.restore(snapshot)
                self.rollbacks += 1
                break
        while (step := self.world.step_count) < len(self.own):
            other = self.received[step] if step < len(self.received) else self.guess()
            self.unconfirmed[step] = self.world.snapshot(), other
            play(self.world, [other, self.own[step]] if self.player else [self.own[step], other])
        self.unconfirmed = {step: kept for step, kept in self.unconfirmed.items() if step >= len(self.received)}

    def guess(self) -> Input:
        x, z, _ = self.received[-1] if self.received else IDLE
        return x, z, False


class Link:
    """Delivers in order, 3 to 9 frames late."""

    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.on_the_way: list[tuple[int, Input]] = []

    def send(self, frame: int, message: Input) -> None:
        self.on_the_way.append((frame + self.chance.randint(3, 9), message))

    def receive(self, frame: int) -> list[Input]:
        arrived = []
        while self.on_the_way and self.on_the_way[0][0] <= frame:
            arrived.append(self.on_the_way.pop(0)[1])
        return arrived


def main() -> None:
    chance = random.Random(1)
    peers, links, held = [Peer(0), Peer(1)], [Link(chance), Link(chance)], [IDLE, IDLE]
    for frame in range(STEPS + 10):  # the last inputs are still on their way when play ends
        for player, peer in enumerate(peers):
            x, z = (chance.uniform(-1, 1), chance.uniform(-1, 0)) if chance.random() < 0.05 else held[player][:2]
            held[player] = x, z, chance.random() < 0.02
            if frame < STEPS:
                links[player].send(frame, held[player])
            peer.tick(held[player] if frame < STEPS else None, links[1 - player].receive(frame))
    for peer in peers:
        scores = " to ".join(map(str, peer.world.query(Player)[Player].score))
        print(f"peer {peer.player}: {peer.rollbacks} rollbacks, {scores}, {peer.world.state_hash()}")


if __name__ == "__main__":
    main()
