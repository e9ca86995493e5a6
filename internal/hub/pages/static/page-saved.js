// A report that was saved as one file, with all that it shows inside.
import { savedProfile } from './call-tree.js';
import { el, fill, find, hint } from './dom.js';
import { FlameGraph } from './flame.js';
import { moment } from './format.js';
import { candidateTable } from './kernels.js';
import { reportView, steadyView } from './report.js';
import { offerThemes } from './theme.js';
import { Timeline } from './timeline.js';

/** @type {{made: string, report: import('./types.js').Report, charts: import('./types.js').Charts | null, profile: import('./types.js').SavedProfile | null, step_ns: number, window_ns: [number, number] | null}} */
const { made, report, charts, profile, step_ns: fixedStep, window_ns: asked } = JSON.parse(find('#saved').textContent ?? '');
const title = report.runs.length === 1 ? report.runs[0].run : report.sampled ? 'The fleet' : `${report.runs.length} runs`;

/** @param {import('./types.js').Charts} charts */
function traced({ processes, marks, sensors, evidence, candidates, critical_path: path }) {
  const kept = new Set(marks.map(row => row.source_id));
  const timeline = new Timeline(processes.filter(process => kept.has(process.source_id)),
    async view => ({ marks: marks.filter(row => !view.source_id || row.source_id === view.source_id), sensors, fixedStep }), asked ?? steadyView(report, processes[0].origin));
  if (kept.size < processes.length) {
    timeline.element.append(el('p', { class: 'note' },
      `This file has the timelines of ${kept.size} of the ${processes.length} processes, among them those with the most evidence for each finding. The run’s page on the hub has all.`));
  }
  const flame = profile && new FlameGraph(async () => savedProfile(profile)).element;
  return { timeline, flame, evidence: async () => evidence.filter(stretch => kept.has(stretch.source_id)), candidates: candidateTable(candidates), path: async () => path };
}

offerThemes();
document.title = `${title} · gpudyno`;
fill(find('main'), el('div', { class: 'heading' }, el('h1', {}, title), hint(`Saved on ${moment(Date.parse(made))}`)), reportView(report, charts ? traced(charts) : undefined));
