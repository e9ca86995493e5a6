// Lays out a report, for a run's page and for a saved file alike.
import { linesCard, modulesCard } from './code.js';
import { collectivesCard } from './collectives.js';
import { pathSwitch } from './critical-path.js';
import { card, el, failure } from './dom.js';
import { deviceTable, kernelTable, roofline } from './kernels.js';
import { memoryCard } from './memory.js';
import { planCard } from './plan.js';
import { stepsCard } from './steps.js';
import { findingList, verdict } from './verdict.js';
import { change, setting } from './view.js';
import { workCard } from './work.js';

/** @typedef {import('./dom.js').Child} Child */
/** @typedef {import('./types.js').Report} Report */
/**
 * @typedef {{timeline: import('./timeline.js').Timeline, evidence: () => Promise<import('./types.js').Stretch[]>, candidates: Child, flame: Child,
 *   path: () => Promise<import('./types.js').Charts['critical_path']>}} Traced
 */

/** A traced program has its start-up in the run, which a profiler's file has mostly left out. @param {import('./types.js').Charts['processes']} processes */
export const hasStartUp = processes => processes.some(process => process.kind === 'cupti');

/** Where a report's steady state lies on its timeline. @param {Report} report @param {string} origin @returns {[number, number] | undefined} */
export const steadyView = ({ phases }, origin) => (phases?.from_ns && phases.to_ns ? [phases.from_ns - Number(origin), phases.to_ns - Number(origin)] : undefined);

/** @param {Report} report @param {Traced} [traced] @param {(finding: import('./types.js').Finding) => Child} [more] @param {import('./plan.js').Ask} [ask] */
export function reportView(report, traced, more, ask) {
  const timeline = traced && card('Timeline', pathSwitch(traced.timeline, traced.path), traced.timeline.element);
  const findings = findingList(report, traced && (({ rule }) => {
    timeline?.scrollIntoView({ block: 'nearest', behavior: 'smooth' });
    choose(rule, 0);
  }), more);

  /** @param {string} rule @param {number} [index] of the stretch to go to */
  async function choose(rule, index) {
    change({ finding: rule });
    for (const item of findings.querySelectorAll('[data-rule]')) item.ariaCurrent = String(item.getAttribute('data-rule') === rule);
    if (!traced) return;
    traced.timeline.tell(rule, el('span', { class: 'loading' }, 'Finding its stretches…'));
    try {
      const stretches = rule ? (await traced.evidence()).filter(stretch => stretch.rule === rule) : [];
      if (setting('finding') === rule) traced.timeline.point(rule, stretches, () => choose(''), index);
    } catch (error) {
      if (setting('finding') === rule) traced.timeline.tell(rule, failure(error, () => choose(rule, index)));
    }
  }

  if (report.findings.some(({ rule }) => rule === setting('finding'))) choose(setting('finding'), setting('left') ? undefined : 0);
  return [
    planCard(report, ask), el('section', { class: 'card' }, verdict(report), report.findings.length > 0 && findings), timeline,
    traced?.flame, linesCard(report), modulesCard(report),
    stepsCard(report), deviceTable(report), workCard(report), kernelTable(report), collectivesCard(report), memoryCard(report),
    report.devices.length > 0 && roofline(report), traced && report.devices.length > 0 && card('Fusion candidates', traced.candidates),
  ];
}
