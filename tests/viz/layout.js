// Shows a page or a picture in a window of this size, at each position of its slider, and lists what is wrong with it.
async ({ source, type, width, smallest, stride, tap }) => {
  const frame = document.createElement("iframe");
  frame.style.cssText = `width: ${width}px; height: 720px; border: 0`;
  frame.src = URL.createObjectURL(new Blob([source], { type: `${type};charset=utf-8` }));
  await new Promise(loaded => { frame.onload = loaded; document.body.replaceChildren(frame); });
  const view = frame.contentWindow, page = view.document, faults = new Set();
  view.onerror = message => faults.add(message);
  const all = selector => [...page.querySelectorAll(selector)], box = element => element.getBoundingClientRect();
  const isShown = element => element.textContent.trim() && box(element).width && view.getComputedStyle(element).visibility === "visible";
  const within = (a, b) => a.left >= b.left - 1 && a.right <= b.right + 1 && a.top >= b.top - 1 && a.bottom <= b.bottom + 1;
  const pixels = element => parseFloat(view.getComputedStyle(element).fontSize) * (element.getScreenCTM?.().a ?? 1);
  // The letters alone: a line's box also has the spaces at its ends, and room above and below.
  const ink = element => {
    if (!element.getScreenCTM) return box(element);
    const { top, bottom } = box(element), y = (top + bottom) / 2, rise = 0.38 * pixels(element);
    const { a, e } = element.getScreenCTM(), text = element.textContent;
    const last = Math.min(text.trimEnd().length, element.getNumberOfChars()) - 1;
    const from = element.getStartPositionOfChar(Math.min(text.search(/\S/), last)), to = element.getEndPositionOfChar(last);
    return { left: a * from.x + e, right: a * to.x + e, top: y - rise, bottom: y + rise };
  };
  const bounds = node => (({ x, y, width, height }) => new DOMRect(x, y, width, height))(node.getBBox());
  const meet = (a, b) => a.left < b.right - 0.5 && b.left < a.right - 0.5 && a.top < b.bottom && b.top < a.bottom;

  function look() {
    const root = page.documentElement, pane = page.querySelector("#closeup + main");
    if (root.scrollWidth > width + 1 || box(root).right > width + 1) faults.add("it is wider than the window");
    const texts = all("text, p, h2, b, button, #position").filter(isShown).map(text => [text, ink(text)]);
    texts.forEach(([text, a], i) => {
      const name = text.textContent, svg = text.closest("svg"), scrolls = pane?.contains(text);
      if (pixels(text) < smallest - 0.01) faults.add(`${name} is small`);
      if (svg ? !within(a, box(svg)) : a.right > width || (text.clientWidth && text.scrollWidth > text.clientWidth + 1)) faults.add(`${name} is cut off`);
      const outlines = [...text.closest(".node")?.querySelectorAll("path, polygon") ?? []].map(box);
      if (outlines.some(outline => meet(a, outline) && !within(a, outline))) faults.add(`${name} crosses a box`);
      for (const [other, b] of texts.slice(0, i)) {
        if (scrolls === pane?.contains(other) && meet(a, b)) faults.add(`${name} overlaps ${other.textContent}`);
      }
    });
    const shapes = all(".node").map(node => [node, bounds(node)]);
    shapes.forEach(([node, a], i) => shapes.slice(0, i).forEach(([other, b]) => {
      if (type !== "text/html" && meet(a, b)) faults.add(`${node.textContent} covers ${other.textContent}`);
    }));
    if (pane && page.querySelector("#position").textContent.startsWith("backward") && all(".edge.lit").length) {
      const [source, node] = view.eval("frames[slider.value].ends").map(id => page.getElementById(id));
      const seen = [...all("#closeup svg"), ...[source, node].filter(end => within(box(end), box(pane)))];
      const sees = end => seen.some(copy => copy.textContent === end.textContent && box(copy).right <= width);
      if (!sees(source) || !sees(node) || !within(box(source), box(pane))) faults.add("an end of the edge is out of view");
    }
  }

  if (tap) page.documentElement.dispatchEvent(new view.Event("click"));
  const slider = page.getElementById("slider");
  if (slider && box(slider).width < 100) faults.add("the slider is short");
  for (let at = slider ? Number(slider.max) : 0; at >= 0; at -= stride) {
    if (slider) {
      slider.value = at;
      slider.dispatchEvent(new view.Event("input"));
    }
    look();
    page.querySelector("input[type=radio]:not(:checked)")?.click();
  }
  return [...faults];
}
