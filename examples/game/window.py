"""Turns keys and the mouse into the player's wishes, and draws each frame."""

import esper
import pyglet
from drawing import Drawing
from movement import EYE
from pyglet.window import key, mouse
from rules import Game

HELP = (
    "WASD walk, mouse or arrows look, Space jumps, C crouches, click or F shoots, right click or G throws,\n"
    "Q lobs a grenade, E grabs and lets go, F5 saves, F9 loads, Esc quits"
)
WISHES = {key.SPACE: "jump", key.F: "shoot", key.G: "throw", key.Q: "lob", key.E: "grab"}
TURN_SPEED = 2.0  # rad/s
TURN_PER_PIXEL = 0.003  # rad


class Window(pyglet.window.Window):
    def __init__(self, game: Game) -> None:
        super().__init__(960, 540, "ecs-physics game", resizable=True)
        self.game, self.drawing, self.keys, self.looking = game, Drawing(), key.KeyStateHandler(), False
        self.push_handlers(self.keys)
        self.help = pyglet.text.Label(HELP, 10, 28, font_size=11, multiline=True, width=940)
        self.message = pyglet.text.Label("", 10, 52, font_size=15)
        self.sound = pyglet.text.Label("", 10, 80, font_size=11, italic=True)  # in place of audio
        self.sight = pyglet.text.Label("+", font_size=20, anchor_x="center", anchor_y="center")

    def update(self, seconds: float) -> None:
        player, keys = self.game.player, self.keys
        player.forward, player.right, player.crouch = keys[key.W] - keys[key.S], keys[key.D] - keys[key.A], keys[key.C]
        turn = TURN_SPEED * seconds
        self.look(turn * (keys[key.RIGHT] - keys[key.LEFT]), turn * (keys[key.UP] - keys[key.DOWN]))
        esper.process(seconds)

    def look(self, right: float, up: float) -> None:
        player = self.game.player
        player.yaw, player.pitch = player.yaw - right, max(-1.5, min(1.5, player.pitch + up))

    def on_key_press(self, symbol: int, modifiers: int) -> None:
        if wish := WISHES.get(symbol):
            setattr(self.game.player, wish, True)
        if command := {key.F5: self.game.save, key.F9: self.game.load}.get(symbol):
            command()
        super().on_key_press(symbol, modifiers)  # Esc

    def on_mouse_press(self, x: int, y: int, button: int, modifiers: int) -> None:
        if self.looking:
            setattr(self.game.player, "shoot" if button == mouse.LEFT else "throw", True)
        self.looking = True
        self.set_exclusive_mouse(True)

    def on_mouse_motion(self, x: int, y: int, dx: int, dy: int) -> None:
        if self.looking:
            self.look(dx * TURN_PER_PIXEL, dy * TURN_PER_PIXEL)

    def on_mouse_drag(self, x: int, y: int, dx: int, dy: int, buttons: int, modifiers: int) -> None:
        self.on_mouse_motion(x, y, dx, dy)

    def on_draw(self) -> None:
        world = self.game.world
        eye = world["player"].transform.interpolated.position + EYE  # between steps, so it is smooth at any frame rate
        self.drawing.draw(world, eye, self.game.player.aim, self.aspect_ratio)
        for label, text in ((self.message, self.game.message), (self.sound, self.game.sound)):
            if label.text != text:
                label.text = text
        self.sight.position = self.width // 2, self.height // 2, 0
        for label in (self.help, self.message, self.sound, self.sight):
            label.draw()
