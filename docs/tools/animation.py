"""Makes the README's moving picture: records a scene, and photographs its replay.

Run `python docs/tools/animation.py` with the `test` extra, and with Chromium on the PATH.
"""

import base64
import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

import ecs_physics as ep

OUT = Path(__file__).parents[1] / "images" / "crash.webp"
SIZE = 840, 360
FRAMES, STEPS_A_FRAME = 84, 3
ORBIT, ZOOM = (5, -25), -500  # from the replay's first view, in pixels of a drag and of a scroll
# Runs after the page's own drawing, before the browser clears the canvas.
PHOTOGRAPH = """frame => new Promise((done) => {
  const slider = document.getElementById("frame");
  slider.value = frame;
  slider.dispatchEvent(new Event("input"));
  requestAnimationFrame(() => done(document.getElementById("canvas").toDataURL().split(",")[1]));
})"""


def make_world() -> ep.World:
    """A car goes through a curtain, a wall of crates and the ragdoll on top of it."""
    world = ep.World()
    world.spawn(ep.Collider(ep.Plane()))
    for z in (-2.1, 2.1):
        world.spawn(ep.Transform((-4, 1.6, z)), ep.Collider(ep.Cylinder(0.06, 3.2)))
    world.spawn(ep.Transform((-4, 3.2, 0)), ep.Collider(ep.Box((0.12, 0.12, 4.4))))
    curtain = ep.SoftBody.cloth((3.8, 2.7), (24, 18), pinned=range(24), mass=3, radius=0.03, friction=0.1)
    world.spawn(ep.Transform((-4, 1.75, 0), {"euler_degrees": [0, 90, 0]}), curtain, data={"color": "#d9534f"})

    places = [(2.5, 0.25 + 0.5 * row, 0.51 * (k + row / 2 - 4.5)) for row in range(6) for k in range(10 - row)]
    world.spawn_many(ep.Transform(places), ep.RigidBody(8), ep.Collider(ep.Box((0.5, 0.5, 0.5))))
    world.spawn_scene(ep.ragdoll(), position=(2.5, 3, 0))

    wheels = [ep.Wheel((x, -0.15, z), radius=0.38) for x in (1.1, -1.1) for z in (-0.85, 0.85)]
    body = ep.Compound([ep.Child(ep.Box((3.3, 0.5, 1.5))), ep.Child(ep.Box((1.5, 0.5, 1.3)), (-0.3, 0.5, 0))])
    moving = ep.Transform((-12, 0.8, 0)), ep.Velocity((9, 0, 0)), ep.RigidBody(900)
    world.spawn(*moving, ep.Collider(body), ep.Vehicle(wheels, throttle=0.2), name="car", data={"color": "#3f7fd9"})
    return world


def record(file: Path) -> None:
    world = make_world()
    recording, car = ep.Recording(world), world["car"]
    for _ in range(FRAMES):
        if car.transform.position[0] > 0:
            car.vehicle.throttle, car.vehicle.handbrake, car.vehicle.brake, car.vehicle.steering = 0, 1, 0.3, -0.6
        world.step(STEPS_A_FRAME)
        recording.capture()
    recording.save(file)


def photograph(file: Path) -> list[Image.Image]:
    with sync_playwright() as playwright:
        program = shutil.which("chromium")
        browser = playwright.chromium.launch(executable_path=program, args=["--enable-unsafe-swiftshader"])
        page = browser.new_page(viewport={"width": SIZE[0], "height": SIZE[1]})
        page.goto(file.as_uri())
        page.add_style_tag(content="footer { display: none !important; }")
        page.get_by_text("Drag to orbit").wait_for()
        page.keyboard.press("Space")
        page.mouse.move(100, 100)
        page.mouse.down()
        page.mouse.move(100 + ORBIT[0], 100 + ORBIT[1])
        page.mouse.up()
        page.mouse.wheel(0, ZOOM)
        page.evaluate(PHOTOGRAPH, 0)  # by which time the scroll has arrived
        shots = [page.evaluate(PHOTOGRAPH, frame) for frame in range(FRAMES)]
    return [Image.open(io.BytesIO(base64.b64decode(shot))).convert("RGB") for shot in shots]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        record(replay := Path(folder) / "crash.html")
        first, *rest = photograph(replay)
    first.save(OUT, save_all=True, append_images=rest, duration=1000 * STEPS_A_FRAME // 60, loop=0, quality=68)
    print(f"{OUT}: {OUT.stat().st_size:,} bytes")
