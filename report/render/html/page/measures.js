// The figures by which stacks, sites and other groups are weighed. A key is a column of the CSV files.
import {bytes, count, signed} from './format.js';

const MEASURES = [
  {key: 'bytes_at_peak', label: 'At peak', format: bytes, explanation: 'Live bytes when the whole heap was largest'},
  {key: 'live_bytes', label: 'Live', format: bytes, explanation: 'Bytes not freed at the end'},
  {key: 'total_bytes', label: 'Total', format: bytes, explanation: 'Bytes ever allocated'},
  {key: 'allocations', label: 'Count', format: count, explanation: 'Allocations ever made'},
  {
    key: 'temporary_allocations', label: 'Temporary', format: count,
    explanation: 'Allocations freed before their thread allocated again',
  },
  {key: 'leaked_bytes', label: 'Leaked', format: bytes, explanation: 'Bytes that the scan found unreachable'},
];

export function measuresOf(page) {
  const known = MEASURES.filter(({key}) => page.summary[key] !== null);
  return page.before ? known.map((measure) => ({...measure, format: signed(measure.format), isChange: true})) : known;
}

// The one that was asked for or, if every stack has none of it, the first that has something to show.
export function firstMeasure(page) {
  const measures = measuresOf(page);
  const asked = measures.find(({key}) => key === page.sort) || measures[0];
  return [asked, ...measures].find(({key}) => page.stacks[key].some(Boolean)) || asked;
}
