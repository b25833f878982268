// Copies what the page shows into an SVG of boxes and words.

// biome-ignore lint/correctness/noUnusedVariables: picture.py calls it
function picture(/** @type {number} */ height) {
  /** @type {string[]} */
  const shapes = [];
  const round = (/** @type {number} */ value) => Math.round(value * 10) / 10;
  const isClear = (/** @type {string} */ colour) => /, 0\)$/.test(colour);

  /** @param {DOMRect} box @param {string} fill @param {string} stroke @param {number} radius */
  function rectangle({ x, y, width, height }, fill, stroke, radius) {
    const place = `x="${round(x)}" y="${round(y)}" width="${round(width)}" height="${round(height)}"`;
    const rounding = round(Math.min(radius, height / 2));
    shapes.push(`<rect ${place} rx="${rounding}" fill="${fill}" stroke="${stroke}"/>`);
  }

  /** @param {string} text @param {DOMRect} box @param {CSSStyleDeclaration} style */
  function words(text, { x, y, width, height }, style) {
    const family = /mono/i.test(style.fontFamily) ? "monospace" : "sans-serif";
    const place = `x="${round(x)}" y="${round(y + 0.76 * height)}"`;
    const fit = width ? ` textLength="${round(width)}" lengthAdjust="spacingAndGlyphs"` : "";
    const font = `font:${style.fontWeight} ${style.fontSize} ${family}`;
    const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    shapes.push(`<text ${place}${fit} style="${font}" fill="${style.color}">${escaped}</text>`);
  }

  /** @param {Element} element @param {CSSStyleDeclaration} style */
  function frame(element, style) {
    const fill = isClear(style.backgroundColor) ? "none" : style.backgroundColor;
    const framed = Number.parseFloat(style.borderRightWidth) && !isClear(style.borderRightColor);
    const stroke = framed ? style.borderRightColor : "none";
    for (const box of element.getClientRects()) {
      if (element.matches("input[type=checkbox]")) {
        rectangle(box, element.matches(":checked") ? "#4f46e5" : "none", "#888", 3);
      } else if (fill !== "none" || framed) {
        rectangle(box, fill, stroke, Number.parseFloat(style.borderTopLeftRadius));
      }
      if (element instanceof HTMLSelectElement) {
        const line = new DOMRect(box.x + 10, box.y + box.height / 2 - 9, 0, 18);
        words(`${element.selectedOptions[0]?.text} ▾`, line, style);
      }
    }
  }

  function copy(/** @type {Element} */ element) {
    const [style, box] = [getComputedStyle(element), element.getBoundingClientRect()];
    const options = { opacityProperty: true, visibilityProperty: true };
    const hidden = !element.checkVisibility(options) && style.display !== "contents";
    if (hidden || box.top > height || element.matches(".unseen-label, .visually-hidden")) return;
    frame(element, style);
    for (const node of element instanceof HTMLSelectElement ? [] : element.childNodes) {
      if (node instanceof Element) copy(node);
      if (!(node instanceof Text)) continue;
      for (const { 0: word, index } of node.data.matchAll(/\S+/g)) {
        const range = new Range();
        range.setStart(node, index);
        range.setEnd(node, index + word.length);
        words(word, range.getBoundingClientRect(), style);
      }
    }
  }

  copy(document.body);
  const size = `viewBox="0 0 ${innerWidth} ${height}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size}>\n${shapes.join("\n")}\n</svg>\n`;
}
