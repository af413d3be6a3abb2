// Pages describe what they show with h(), and patch() brings the DOM into line, so that focus, scrolling and typing
// survive a refresh. A string only ever becomes a text node or an attribute's value: nothing here parses markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = new Set(["value", "checked", "scene"]);
const shown = new WeakMap();

/** h("a.button.primary", {href}, "Text"). The properties may be left out, and so are null and false children. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const props = rest[0]?.constructor === Object ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  return new Description(tag || "div", props, flatten(rest));
}

class Description {
  constructor(tag, props, children) {
    Object.assign(this, { tag, props, children });
  }
}

/** A child keeps its node if it has the same tag and `key`. `mounted` is called with a node once it is in the page. */
export function patch(parent, children) {
  const created = [];
  patchChildren(parent, flatten([children]), created);
  for (const node of created) shown.get(node).props.mounted(node);
}

function flatten(children) {
  return children
    .flat(Infinity)
    .filter((child) => child != null && child !== false && child !== "")
    .map((child) => (child instanceof Description ? child : String(child)));
}

function identity(child) {
  return child instanceof Description ? `${child.tag}:${child.props.key ?? child.props.class?.split(" ")[0]}` : "text";
}

function patchChildren(parent, children, created) {
  const spare = new Map();
  for (const node of parent.childNodes) {
    const id = identity(shown.get(node));
    spare.get(id)?.push(node) ?? spare.set(id, [node]);
  }
  const kept = children.map((child) => spare.get(identity(child))?.shift());
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  children.forEach((child, at) => {
    const node = kept[at] ?? create(parent, child, created);
    update(node, child, created);
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  });
}

function create(parent, child, created) {
  if (typeof child === "string") return document.createTextNode("");
  const isSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  const node = isSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
  if (child.props.mounted) created.push(node);
  return node;
}

function update(node, child, created) {
  if (typeof child === "string") {
    if (node.data !== child) node.data = child;
    return;
  }
  const before = shown.get(node)?.props ?? {};
  shown.set(node, child);
  if (!customElements.get(child.tag)) patchChildren(node, child.children, created);
  for (const name of Object.keys({ ...before, ...child.props })) {
    if (before[name] !== child.props[name]) assign(node, name, child.props[name]);
  }
  // Options may come or change after the value was given.
  if (child.tag === "select" && !node.matches(":focus")) assign(node, "value", child.props.value);
}

function assign(node, name, value) {
  if (name === "key" || name === "mounted") return;
  if (name === "style")
    node.style.cssText = value ?? ""; // the policy forbids the attribute, but not this
  else if (name.startsWith("on")) node[name] = value || null;
  else if (PROPERTIES.has(name)) setProperty(node, name, value ?? "");
  else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
  else node.setAttribute(name, value);
}

/** Giving a date field the value that it has would still disturb the typing in it. */
function setProperty(node, name, value) {
  if (node[name] !== value || !node.matches(":focus")) node[name] = value;
}
