// Builds the page's elements. Strings only ever become text nodes.

/** @typedef {Node | string} Content */

/** @param {string} id */
function byId(id) {
  const found = document.getElementById(id);
  if (!found) throw new Error(`the page has no element #${id}`);
  return found;
}

/** @param {string} spec A tag, and perhaps a class: `p.quiet`. @param {...Content} children */
function element(spec, ...children) {
  const [tag, className] = spec.split(".");
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children);
  return made;
}

/** Sets what stands between two backticks as code. @param {string} text @returns {Content[]} */
function withCode(text) {
  return text.split(/`([^`]+)`/).map((part, place) => (place % 2 ? element("code", part) : part));
}

/** @param {string} text @param {() => void} action */
function actionLink(text, action) {
  const link = element("a", text);
  link.setAttribute("href", "#");
  link.addEventListener("click", (event) => {
    event.preventDefault();
    action();
  });
  return link;
}

/** @param {[string, ...Content[]][]} rows Each is a term and its description. */
function definitionList(rows) {
  const list = element("dl");
  for (const [term, ...text] of rows) list.append(element("dt", term), element("dd", ...text));
  return list;
}

/** @param {string} id @param {() => void} action */
function onClick(id, action) {
  byId(id).addEventListener("click", action);
}

/** @param {string} id @param {boolean} enabled */
function enable(id, enabled) {
  byId(id).toggleAttribute("disabled", !enabled);
}

/** @param {string[]} lines None hides it. @param {MouseEvent} [pointer] */
function showTooltip(lines, pointer) {
  const tooltip = byId("tooltip");
  tooltip.hidden = lines.length === 0;
  if (tooltip.hidden || !pointer) return;
  tooltip.replaceChildren(...lines.map((line) => element("div", line)));
  const left = Math.min(pointer.clientX + 14, innerWidth - tooltip.offsetWidth - 8);
  const below = pointer.clientY + 18;
  const fits = below + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${left}px`;
  tooltip.style.top = `${fits ? below : pointer.clientY - tooltip.offsetHeight - 10}px`;
}
