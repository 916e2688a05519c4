// The pictures, as SVG. Text only ever becomes text nodes.
const details = JSON.parse(byId("details").textContent);
const [WIDTH, LEFT] = [440, 44];

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return node;
}
const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
// The parser knows SVG's namespace, so this page need hold no address.
const SVG = Object.assign(document.createElement("p"), { innerHTML: "<svg></svg>" }).firstChild.namespaceURI;
const svg = (tag, attributes, ...children) => filled(document.createElementNS(SVG, tag), attributes, children);

const count = (number = 0) => number.toLocaleString("en");
const compact = (number) => number.toLocaleString("en", { notation: "compact" });
function rounded(number = 0) {
  if (number >= 1e300) return "∞";
  return number >= 1e6 ? number.toExponential(1).replace("+", "") : count(+number.toPrecision(3));
}
const label = (x, y, text, anchor = "middle") => svg("text", { x, y, "text-anchor": anchor }, text);
const rule = (x1, y1, x2, y2) => svg("line", { x1, y1, x2, y2 });
const picture = (height, title, ...children) =>
  svg("svg", { viewBox: `0 0 ${WIDTH} ${height}`, role: "img", "aria-label": title }, children);
const figure = (name, title, drawing, note) =>
  html("figure", { class: name }, html("h3", {}, title), drawing, html("figcaption", {}, note));

function histogram(counts) {
  const names = [...details.ulpEdges.map((edge) => (edge ? `≤${edge}` : "0")), "more"];
  const [step, floor, tallest] = [WIDTH / names.length, 96, Math.log1p(Math.max(...counts, 1))];
  const bars = counts.map((elements, bin) => {
    const height = elements && Math.max((78 * Math.log1p(elements)) / tallest, 2);
    const x = step * bin;
    return [
      svg("rect", { x: x + 4, y: floor - height, width: step - 8, height, rx: 2 }),
      elements > 0 && label(x + step / 2, floor - height - 4, compact(elements)),
      label(x + step / 2, floor + 14, names[bin]),
    ];
  });
  const said = counts.map((elements, bin) => `${names[bin]} ULP: ${elements}`).join(", ");
  const total = count(counts.reduce((a, b) => a + b));
  const note = `A sample of ${total} elements, with the first wrong ones of each case. Heights are logarithmic.`;
  return figure("histogram", "Error in ULP", picture(116, said, bars, rule(0, floor, WIDTH, floor)), note);
}

function errorByInput(points) {
  const exponents = details.inputExponents;
  const [bands, floor, lowest] = [exponents.length + 1, 120, -2];
  const step = (WIDTH - LEFT) / (2 * bands + 1);
  const x = (band) => LEFT + step * (bands + band + 0.5);
  const largest = Math.max(...points.flatMap(([, worst, allowed]) => [worst, allowed]), 4);
  const highest = Math.min(Math.ceil(Math.log2(largest)), 16);
  const y = (ulps) => {
    const power = Math.min(Math.max(Math.log2(ulps), lowest), highest);
    return floor - ((floor - 10) * (power - lowest)) / (highest - lowest);
  };
  const edge = (exponent) => exponents.indexOf(exponent) + 1.5;
  const ticks = [[-16, "2⁻¹⁶"], [0, "1"], [16, "2¹⁶"]].flatMap(([exponent, text]) =>
    [1, -1].map((sign) => label(x(sign * edge(exponent)), floor + 18, (sign < 0 ? "−" : "") + text)),
  );
  const levels = [...new Set([-1, Math.round((highest - 1) / 2), highest])].map((power) => [
    rule(LEFT, y(2 ** power), WIDTH, y(2 ** power)),
    label(LEFT - 6, y(2 ** power) + 4, compact(2 ** power) + (power === 16 ? "+" : ""), "end"),
  ]);
  const marks = points.map(([band, worst, allowed]) => {
    const [low, high] = [2, 1].map((back) => exponents[Math.abs(band) - back]);
    const range = `${low === undefined ? 0 : `2^${low}`} to ${high === undefined ? "the largest" : `2^${high}`}`;
    const said = `${band < 0 ? "negative" : "positive"}, ${range}: ${rounded(worst)} ULP, ${rounded(allowed)} allowed`;
    const [across, down] = [x(band), y(worst)];
    const cross = `M${across - 3} ${down - 3}l6 6m0 -6l-6 6`;
    return svg(
      "g",
      {},
      svg("title", {}, said),
      svg("rect", { class: "allowed", x: across - step / 2, y: y(allowed), width: step, height: floor - y(allowed) }),
      worst > allowed ? svg("path", { class: "beyond", d: cross }) : svg("circle", { cx: across, cy: down, r: 2.3 }),
    );
  });
  const drawing = picture(144, "Worst error by input", levels, marks, ticks, label(x(0), floor + 18, "0"));
  const note = "The worst sampled error in each band of inputs, in ULP, over the most that the band allows (shaded). A cross is beyond it.";
  return figure("by-input", "Error against input", drawing, note);
}

function sizesCovered(sizes) {
  const rows = Object.entries(sizes);
  const most = Math.max(...rows.flatMap(([, lengths]) => lengths), 16);
  const [left, right, floor] = [110, WIDTH - 16, rows.length * 17 + 2];
  const x = (length) => (length ? left + 16 + ((right - left - 16) * Math.log2(length)) / Math.log2(most) : left);
  const ticks = [0, 1, 4, 16, 64, 256, 4096, 65536, 2 ** 20].filter((length) => length <= most);
  const strips = rows.map(([name, lengths], row) =>
    svg(
      "g",
      {},
      svg("title", {}, `${name}: ${lengths.join(", ")}`),
      label(left - 10, row * 17 + 12, name, "end"),
      lengths.map((length) => svg("rect", { x: x(length) - 1, y: row * 17 + 3, width: 2, height: 11 })),
    ),
  );
  const grid = ticks.map((length) => [rule(x(length), 0, x(length), floor), label(x(length), floor + 13, count(length))]);
  const ranges = rows.map(([name, lengths]) => `${name} ${count(lengths[0])} to ${count(lengths.at(-1))}`).join("; ");
  return figure("sizes", "Sizes covered", picture(floor + 18, ranges, grid, strips), `${ranges}.`);
}

// Wrong blocks are filled, more darkly the more of their elements are wrong.
function blocks(rows, left, top, width, height) {
  return rows.map((digits, row) =>
    [...digits].map((digit, column) => {
      const [x, y] = [left + column * width, top + row * height];
      const shade = +digit ? { class: "hit", "fill-opacity": 0.45 + (0.55 * digit) / 9 } : { class: "clear" };
      return svg("rect", { x, y, width: width - 1, height: height - 1, ...shade });
    }),
  );
}

function errorMap({ shape, rows, axes }) {
  const [left, span] = [52, WIDTH - 100];
  const side = (digits) => Math.min(span / Math.max(digits.length, 1), 16);
  const strip = (name, lines, top, height, last) => [
    label(left - 8, top + 10, name, "end"),
    blocks(lines, left, top, side(lines[0] ?? ""), height),
    label(left + side(lines[0] ?? "") * (lines[0] ?? "").length + 5, top + 10, count(last), "start"),
  ];
  const height = Math.min(Math.max(side(rows[0] ?? ""), 7), rows.length > 8 ? 9 : 14);
  const long = axes.map((digits, axis) => [digits, axis]).filter(([digits]) => digits.length > 1);
  const across = Math.max(shape.findLastIndex((size) => size > 1), 0);
  const profiles = long.length > 1 ? long : [];
  const top = Math.max(rows.length * height, 14) + (profiles.length && 10);
  const drawing = picture(
    top + profiles.length * 16,
    "Where the wrong elements lie",
    strip("result", rows, 0, height, shape[across]),
    profiles.map(([digits, axis], row) => strip(`axis ${axis}`, [digits], top + row * 16, 13, shape[axis])),
  );
  const note = `Shape (${shape.join(", ")}), with axis ${across} across. Filled blocks hold wrong elements.`;
  return html("figure", { class: "map" }, drawing, html("figcaption", {}, note));
}

function drawMaps(within) {
  for (const place of all("[data-map]:empty", within)) place.append(errorMap(JSON.parse(place.dataset.map)));
}
