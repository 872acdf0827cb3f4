// The colours of a flame graph's boxes.
import {isDark} from './theme.js';

function hash(text) {
  let sum = 0;
  for (let at = 0; at < text.length; ++at) sum = Math.imul(sum ^ text.charCodeAt(at), 0x01000193);
  return (sum >>> 8) / 2 ** 24;
}

// `strength` runs from 0, near the page's background, to 1.
function shade(hue, saturation, strength) {
  return isDark() ?
    {fill: `hsl(${hue} ${saturation * 0.7}% ${20 + 18 * strength}%)`, ink: '#f6f7f9'} :
    {fill: `hsl(${hue} ${saturation}% ${92 - 24 * strength}%)`, ink: '#1b2029'};
}

export const neutral = () => shade(220, 14, 0.2);
export const found = () => shade(280, 85, 0.8);

// Warm for the program's own code, cool for libraries. Neighbours differ a little.
export function ofFrame(frame) {
  const variation = hash(frame.function);
  return frame.in_program ? shade(20 + 24 * variation, 92, 0.6 + 0.3 * variation) :
    shade(185 + 30 * variation, 55, 0.45 + 0.3 * variation);
}

// Red for more and blue for less; paler as the changes beneath the box cancel out.
export function ofChange(box) {
  if (box.value === 0) return neutral();
  return shade(box.value > 0 ? 4 : 212, 85, 0.15 + 0.7 * Math.abs(box.value) / box.weight);
}
