// Changes the page to match new markup while leaving alone every node that has not changed,
// which is what keeps a selection, the focus, an opened card and a half-typed form.

export function parse(html) {
  const template = document.createElement("template");
  template.innerHTML = html;
  return template.content;
}

/** Make the children of `parent`, from `old` on, equal to those of `fresh`. */
export function morphChildren(parent, fresh, old = parent.firstChild) {
  const wantedIds = new Set([...fresh.children].map((child) => child.id));
  const dropOld = () => {
    const dropped = old;
    old = old.nextSibling;
    dropped.remove();
  };

  for (const wanted of [...fresh.childNodes]) {
    while (old?.id && !wantedIds.has(old.id)) dropOld();
    let match = old && !old.id && old.nodeName === wanted.nodeName ? old : null;
    if (wanted.id) {
      match = [...parent.children].find((child) => child.id === wanted.id);
      // Moving a node would take the focus from it, so clear the way to it instead.
      while (match && old && old !== match) dropOld();
    }
    if (match) {
      morph(match, wanted);
      old = match.nextSibling;
    } else {
      parent.insertBefore(wanted, old);
    }
  }
  while (old) dropOld();
}

export function morph(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) return morphText(node, wanted.data);
  // A time was put into the reader's zone, and a text area holds what they are typing.
  if (node.matches("time") && node.dateTime === wanted.dateTime) return;
  morphAttributes(node, wanted);
  if (!node.matches("textarea")) morphChildren(node, wanted);
}

function morphText(node, text) {
  if (node.data === text) return;
  let same = 0;
  while (same < text.length && node.data[same] === text[same]) same++;
  node.replaceData(same, node.length - same, text.slice(same));
}

function morphAttributes(node, wanted) {
  // A card opens or closes when the server changes its mind; otherwise that is up to the reader.
  const keepsOpen = node.hasAttribute("data-open") === wanted.hasAttribute("data-open");
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (name === "open" && keepsOpen) continue;
    const value = wanted.getAttribute(name);
    if (value === null) node.removeAttribute(name);
    else if (value !== node.getAttribute(name)) node.setAttribute(name, value);
  }
}

export function rendered(element) {
  element.dispatchEvent(new Event("envoy:render", { bubbles: true }));
}
