"""A scene whose outcome has a closed form."""

THROW = {
    "shapes": {"ball": {"type": "sphere", "radius": 0.5}},
    "entities": [
        {"name": "ball", "rigid_body": {}, "collider": {"shape": "ball"}, "data": {"label": "plain"}},
        {"name": "post", "transform": {"position": [0, 0, 50]}, "collider": {"shape": "ball"}},
    ],
}
SPEED, X = "ball.velocity.linear[0]", "ball.transform.position[0]"


def measured(rows, name=X):
    return [row["measured"].get(name) for row in rows]
