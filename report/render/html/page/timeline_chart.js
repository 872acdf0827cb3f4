// One chart of the heap over time: its largest sites stacked, the peak, and the resident size.
import {scaleLinear} from 'd3-scale';
import {area, line, stack} from 'd3-shape';

import {svg} from './dom.js';
import {byteUnit, bytes, seconds} from './format.js';

export const HEIGHT = 220;
const BYTE_TICKS = 5;
const MARGIN = {top: 22, right: 14, bottom: 24, left: 70};

function timeUnit(longest) {
  if (longest < 1) return {name: 'ms', size: 0.001};
  if (longest < 600) return {name: 's', size: 1};
  return longest < 36000 ? {name: 'min', size: 60} : {name: 'h', size: 3600};
}

// Ticks that are round in `unit`, such as MiB.
function ticksOf(scale, unit, wanted) {
  return scaleLinear().domain(scale.domain().map((value) => value / unit.size)).ticks(wanted)
      .map((value) => ({at: scale(value * unit.size), label: value ? `${+value.toPrecision(6)} ${unit.name}` : '0'}));
}

function axes(x, y) {
  const [left, right] = x.range();
  return svg('g', {class: 'axes'},
      ticksOf(y, byteUnit(y.domain()[1]), BYTE_TICKS).map(({at, label}) => [
        svg('line', {x1: left, x2: right, y1: at, y2: at}),
        svg('text', {x: left - 8, y: at + 4, 'text-anchor': 'end'}, label),
      ]),
      ticksOf(x, timeUnit(x.domain()[1]), (right - left) / 130).map(({at, label}) =>
        svg('text', {x: at, y: HEIGHT - 6, 'text-anchor': at > right - 20 ? 'end' : 'middle'}, label)));
}

function peakMark({peak_seconds: time, peak_bytes: size}, x, y) {
  const isLate = x(time) > (x.range()[0] + x.range()[1]) / 2;
  return svg('g', {class: 'peak'},
      svg('line', {x1: x(time), x2: x(time), y1: y(0), y2: y(size)}),
      svg('circle', {cx: x(time), cy: y(size), r: 4}),
      svg('text', {x: x(time) + (isLate ? -8 : 8), y: y(size) - 8, 'text-anchor': isLate ? 'end' : 'start'},
          `peak ${bytes(size)} at ${seconds(time)}`));
}

// `layers` are {colour, bytes}, from the bottom. Returns the drawing and its scale of time.
export function drawTimeline(timeline, layers, {width, mostBytes, mostSeconds, withResident}) {
  const x = scaleLinear().domain([0, mostSeconds || 0.001]).range([MARGIN.left, width - MARGIN.right]);
  const unit = byteUnit(mostBytes);
  const [, top] = scaleLinear().domain([0, Math.max(mostBytes, 4) / unit.size]).nice(BYTE_TICKS).domain();
  const y = scaleLinear().domain([0, top * unit.size]).range([HEIGHT - MARGIN.bottom, MARGIN.top]);
  const atTime = (_, point) => x(timeline.seconds[point]);
  const band = area().x(atTime).y0(([low]) => y(low)).y1(([, high]) => y(high));
  const bands = stack().keys(layers).value((_, layer, point) => layer.bytes[point])(timeline.seconds);
  const measured = timeline.resident_bytes.map((size, point) => [atTime(size, point), y(size)])
      .filter((_, point) => timeline.resident_bytes[point] > 0);
  const drawing = svg('svg', {width, height: HEIGHT, 'aria-hidden': 'true'},
      axes(x, y),
      svg('path', {class: 'highest', d: area().x(atTime).y0(y(0)).y1(y)(timeline.highest_bytes)}),
      bands.map((points) => svg('path', {class: `layer ${points.key.colour}`, d: band(points)})),
      withResident && measured.length > 0 && svg('path', {class: 'resident', d: line()(measured)}),
      peakMark(timeline, x, y),
      svg('line', {class: 'cursor', y1: MARGIN.top, y2: HEIGHT - MARGIN.bottom, visibility: 'hidden'}));
  return {drawing, x};
}
