// Writes the driving keys that are held into the panel's "Keys" field, which is how they reach Python.
if (!window.drivingKeys) {
  const held = (window.drivingKeys = new Set());
  const names = {
    KeyW: "forward", ArrowUp: "forward", KeyS: "back", ArrowDown: "back", KeyA: "left", ArrowLeft: "left",
    KeyD: "right", ArrowRight: "right", Space: "handbrake", KeyB: "brake", KeyR: "recover",
  };
  const field = () => {
    const label = [...document.querySelectorAll("label")].find((each) => each.textContent === "Keys");
    return label?.closest("div:has(input)").querySelector("input");
  };
  const send = () => {
    const input = field();
    if (!input) return;
    const text = [...held].map((code) => names[code]).join(" ");
    Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(input, text);
    input.dispatchEvent(new Event("input", { bubbles: true }));
  };
  const press = (event) => {
    const input = field(), target = event.target;
    const typing = target !== input && target.matches?.("input[type=text]:not([readonly]), textarea");
    if (!input || !names[event.code] || typing || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    event.stopImmediatePropagation(); // the same keys would fly the camera
    if (!held.has(event.code)) send(held.add(event.code));
  };
  const release = (event) => {
    if (!held.delete(event.code)) return;
    event.preventDefault();
    send();
  };
  window.addEventListener("keydown", press, true);
  window.addEventListener("keyup", release, true);
  window.addEventListener("blur", () => held.size && send(held.clear()));
}
