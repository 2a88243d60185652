// Clicks on a scene become lines and zones, and those the options of `detector count`.

const SNAP = 10; // screen pixels within which a click lands on the frame's edge, or on a corner
const shapes = []; // of all scenes, so that one command counts them all
const sections = [...document.querySelectorAll("section[data-command]")];

const quoted = (text) => (/^[\w@=,.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);
const isWhole = (shape) => shape.points.length >= (shape.kind === "line" ? 2 : 3);
const unfinished = (section) => shapes.find((shape) => shape.section === section && shape.isOpen);

function command(section) {
  const taken = new Set();
  const options = shapes.filter(isWhole).map((shape) => {
    const wanted = shape.name.replace(/[=@]/g, "").trim() || shape.kind;
    let name = wanted;
    for (let number = 2; taken.has(name.toLowerCase()); number++) name = `${wanted}-${number}`;
    taken.add(name.toLowerCase());
    const { source } = shape.section.dataset;
    return `--${shape.kind} ${quoted(`${name}${source && "@" + source}=${shape.points.flat()}`)}`;
  });
  return options.length ? [section.dataset.command, ...options].join(" ") : "";
}

function element(parent, tag, attributes) {
  const made = parent.appendChild(document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
}

function advice(open, text) {
  if (open?.kind === "line") return "Click its other end.";
  if (open) return "Click each corner in turn, and then the first again.";
  if (text) return "Run this where you ran the tracking. detector track takes the same options.";
  return "Draw on the ground, where feet pass. You get the command that counts there.";
}

function show() {
  for (const section of sections) {
    const own = shapes.filter((shape) => shape.section === section);
    const [layer, output, form] = [".paths .drawn", ".command", "form"].map((part) => section.querySelector(part));
    const [open, text] = [unfinished(section), command(section)];
    layer.replaceChildren();
    for (const { points } of own) {
      element(layer, "polygon", { points: points.join(" ") });
      element(layer, "path", { class: "dot", d: points.map((point) => `M${point}h0`).join("") });
    }
    output.textContent = text;
    output.hidden = form.copy.disabled = !text;
    form.copy.textContent = "Copy";
    form.undo.disabled = !own.length;
    form.finish.disabled = !(open && isWhole(open));
    section.querySelector(".advice").textContent = advice(open, text);
  }
}

function addPoint(section, event) {
  const [svg, { elements }] = [section.querySelector(".paths svg"), section.querySelector("form")];
  const [box, frame] = [svg.getBoundingClientRect(), svg.viewBox.baseVal];
  const along = (offset, shown, size) =>
    offset < SNAP ? 0 : offset > shown - SNAP ? size : Math.round((offset * size) / shown);
  const point = [
    along(event.clientX - box.left, box.width, frame.width),
    along(event.clientY - box.top, box.height, frame.height),
  ];
  const isNear = ([x, y]) => (Math.hypot(x - point[0], y - point[1]) * box.width) / frame.width < SNAP;
  const open = unfinished(section);
  if (!open) {
    if (event.detail > 1) return; // the rest of a double click that finished a shape
    if (shapes.some((shape) => shape.section === section && shape.name === elements.title.value)) {
      elements.title.value = "";
    }
    shapes.push({ section, kind: elements.kind.value, name: elements.title.value, points: [point], isOpen: true });
  } else if (isNear(open.points[0]) || isNear(open.points.at(-1))) {
    open.isOpen = !isWhole(open);
  } else {
    open.points.push(point);
    open.isOpen = open.kind === "zone";
  }
}

function finish(section) {
  const open = unfinished(section);
  if (open && isWhole(open)) open.isOpen = false;
  else if (open) shapes.splice(shapes.indexOf(open), 1);
}

function undo(section) {
  const last = shapes.findLast((shape) => shape.section === section);
  last.points.pop();
  last.isOpen = true;
  if (!last.points.length) finish(section);
}

for (const section of sections) {
  const form = section.querySelector("form");
  const on = (target, type, change) =>
    target.addEventListener(type, (event) => {
      change(section, event);
      show();
    });
  on(section.querySelector(".paths"), "click", addPoint);
  on(form.finish, "click", finish);
  on(form.undo, "click", undo);
  for (const choice of form.kind) {
    on(choice, "change", () => {
      finish(section);
      if (shapes.some((shape) => shape.section === section)) form.elements.title.value = "";
    });
  }
  // A name that is typed after a shape was drawn is that shape's.
  on(form.elements.title, "input", (_, { target }) => {
    const last = shapes.findLast((shape) => shape.section === section);
    if (last?.kind === form.kind.value && (last.isOpen || !last.name || last.isBeingNamed)) {
      Object.assign(last, { name: target.value, isBeingNamed: true });
    }
  });
  form.elements.title.addEventListener("blur", () => shapes.forEach((shape) => (shape.isBeingNamed = false)));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.copy.addEventListener("click", async () => {
    getSelection().selectAllChildren(section.querySelector(".command")); // for pages that may not use the clipboard
    await navigator.clipboard?.writeText(command(section));
    form.copy.textContent = navigator.clipboard ? "Copied" : "Selected";
  });
}
