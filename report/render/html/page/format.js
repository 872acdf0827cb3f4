// Numbers and names as people read them.

const UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB', 'EiB'];
const GROUPED = new Intl.NumberFormat('en-US', {maximumFractionDigits: 0});

export function byteUnit(value) {
  let power = 0;
  while (power + 1 < UNITS.length && Math.abs(value) >= 1023.95 * 1024 ** power) ++power;
  return {name: UNITS[power], size: 1024 ** power};
}

export function bytes(value) {
  const unit = byteUnit(value);
  return `${(value / unit.size).toFixed(unit.size === 1 ? 0 : 1)} ${unit.name}`;
}

// For round numbers, such as the bounds of a size class.
export function roundBytes(value) {
  return bytes(value).replace('.0 ', ' ');
}

export function count(value) {
  return GROUPED.format(value);
}

export function counted(value, singular, plural = `${singular}s`) {
  return `${count(value)} ${value === 1 ? singular : plural}`;
}

export function rate(value) {
  return `${bytes(value)}/s`;
}

export function seconds(value) {
  if (value === 0) return '0 s';
  if (value < 0.001) return '<1 ms';
  if (value < 1) return `${Math.round(value * 1000)} ms`;
  if (value < 120) return `${value.toFixed(1)} s`;
  return value < 7200 ? `${(value / 60).toFixed(1)} min` : `${(value / 3600).toFixed(1)} h`;
}

export function percent(part, whole) {
  const share = whole ? 100 * part / whole : 0;
  return share > 0 && share < 0.05 ? '<0.1%' : `${share.toFixed(1)}%`;
}

export function signed(format) {
  return (value) => value === 0 ? format(0) : `${value > 0 ? '+' : '−'}${format(Math.abs(value))}`;
}

// The class that colours a change.
export function trend(change) {
  return change === 0 ? 'same' : change > 0 ? 'more' : 'less';
}

export function baseName(path) {
  return path.slice(path.lastIndexOf('/') + 1);
}

// Of a site or a frame.
export function place({file, line, module, function: name}) {
  if (file) return `${baseName(file)}${line ? `:${line}` : ''}`;
  return name.startsWith(`${baseName(module)}+`) ? '' : baseName(module);
}

const NAME_TOKENS = /operator(?:<=>|<<=?|>>=?|->\*?|[<>]=?|\(\))|\(anonymous namespace\)|->|[^]/g;

// Drops what lies between a name's brackets: `map<…>::find(…)`. A name whose brackets do not pair is left alone.
export function abbreviate(name) {
  let result = '';
  let depth = 0;
  for (const token of name.match(NAME_TOKENS) || []) {
    if (token === '<' || token === '(') {
      if (depth++ === 0) result += token;
    } else if (token === '>' || token === ')') {
      if (--depth < 0) return name;
      if (depth === 0) result += token;
    } else if (depth === 0) {
      result += token;
    } else if (!result.endsWith('…')) {
      result += '…';
    }
  }
  // Rust's `<Type as Trait>::method` says most between its brackets.
  return depth === 0 && !name.startsWith('<') ? result : name;
}

export function shortName(name, limit = 48) {
  return name.length > limit ? abbreviate(name) : name;
}
