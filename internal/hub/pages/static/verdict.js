// A report's verdict: its score, a bar of where the time went, and the findings by saving.
import { whereList } from './code.js';
import { badge, el, fold, legend, meter, prose } from './dom.js';
import { counted, duration, figure, hours, percent } from './format.js';

/** @typedef {import('./types.js').Report} Report */
/** @typedef {import('./types.js').Finding} Finding */

/** The style sheet has a colour for each of these. @type {Record<string, string>} */
const causes = {
  compute: 'Compute', communication: 'Communication', copy: 'Copies', input_stall: 'Idle: work on the host', host_sync: 'Idle: synchronization',
  launch_bound: 'Idle: launching', alloc_churn: 'Idle: allocation', pageable_copy: 'Idle: staging copies', queued: 'Idle: between queued ops', driver: 'Idle: in the driver',
};

const colourOf = (/** @type {string} */ cause) => `var(--${cause}, var(--other))`;

/** @param {Report} report */
function timeBar({ time }) {
  const words = (/** @type {Report['time'][0]} */ share) => `${causes[share.cause] ?? `Idle: ${share.cause}`} ${percent(share.share_pct)}`;
  return [
    el('div', { class: 'shares', role: 'img', 'aria-label': `Where the time went: ${time.map(words).join(', ')}` }, time.map(share =>
      el('span', { '--share': share.share_pct, '--colour': colourOf(share.cause), title: `${words(share)}, ${duration(share.total_ns)}` }, share.share_pct >= 7 && percent(share.share_pct)))),
    legend(time.filter(share => share.share_pct >= 0.1).map(share => [words(share), colourOf(share.cause)])),
  ];
}

/** @param {Report} report */
function facts({ devices, steps, phases, sampled, replay }) {
  const times = steps.map(step => step.duration_ns).sort((a, b) => a - b), models = [...new Set(devices.flatMap(device => device.name ?? []))];
  return [
    devices.length > 0 && `${counted(devices.reduce((sum, device) => sum + device.ops, 0), 'op')} on ${counted(devices.length, 'GPU')}${models.length ? ` (${models.join(', ')})` : ''}`,
    devices.length > 0 && `span ${duration(Math.max(...devices.map(device => device.span_ns)))}`,
    times.length > 0 && `median traced step ${duration((times[times.length >> 1] + times[(times.length - 1) >> 1]) / 2)}`,
    phases?.steady_ns != null && `after a start-up of ${duration(phases.startup_ns)}`,
    replay && `a replay of the unchanged trace is ${percent(replay.error_pct)} off`,
    !devices.length && sampled && `${counted(sampled.gpus, 'GPU')} sampled${sampled.gpu_hours == null ? '' : ` for ${hours(sampled.gpu_hours)} in all`}, at a mean utilization of ${percent(sampled.util_pct)}`,
  ].filter(Boolean).join(' · ');
}

/** @param {Report} report */
export function verdict(report) {
  const { score } = report;
  // A symptom has no saving, and so leaves the score as it is.
  const grave = report.findings.some(f => f.priority === 'high' || f.priority === 'critical');
  return el('div', { class: 'verdict' },
    el('div', { class: 'lead' },
      score != null && el('div', { class: 'score', '--share': `${score}%`, 'data-tone': score >= 90 && !grave ? 'good' : score >= 70 ? 'medium' : 'high', title: '100 minus what the whole plan saves' },
        el('strong', {}, figure(Math.round(score))), el('small', {}, 'of 100')),
      score == null && report.replay && el('div', { class: 'score', '--share': '0%', 'data-tone': 'none' }, el('small', {}, 'No score')),
      el('div', {}, el('p', { class: 'summary' }, prose(report.summary)), el('p', { class: 'hint' }, facts(report)))),
    report.time.length > 0 && timeBar(report),
    report.notes.map(note => el('p', { class: note.incomplete ? 'note' : 'hint' }, note.incomplete && 'The trace looks incomplete. ', prose(note.text))));
}

/** A fix must save so many points more in the plan than alone for both savings to be shown. */
const minExtraInPlanPct = 2;

/** With several runs, the plan may be of another run than the finding. @param {Finding} finding @param {Report} report @returns {HTMLElement} */
export function saving({ rule, saving_pct: pct, cases }, { replay, plan, runs }) {
  if (pct == null) return el('span', { class: 'hint' }, cases ? 'from telemetry' : replay?.trusted === false ? 'no saving given' : 'a symptom');
  const i = plan.findIndex(step => step.rule === rule), inPlan = i > 0 && runs.length === 1 ? plan[i].total_saving_pct - plan[i - 1].total_saving_pct : 0;
  return inPlan >= pct + minExtraInPlanPct ? meter(inPlan / 100, `saves ${percent(inPlan)} in the plan, ${percent(pct)} alone`, 'var(--warm)')
    : meter(pct / 100, `saves ${percent(pct)}`, 'var(--warm)');
}

/** @param {Finding} finding */
function otherFixes({ action, cases = [] }) {
  const others = cases.filter(one => one.action !== action).length;
  return others > 0 && `, of which ${figure(others)} ${others === 1 ? 'needs' : 'need'} another fix`;
}

/** Cases share a fix only where theirs is the same. @param {NonNullable<Finding['cases']>} cases */
const caseGroups = cases => el('div', {}, [...Map.groupBy(cases, one => `${one.priority} ${one.action}`).values()].map(alike => el('div', { class: 'cases' },
  el('ul', {}, alike.map(one => el('li', {}, badge(one.priority), ' ', prose(one.evidence)))), el('p', { class: 'fix' }, el('strong', {}, 'Fix: '), prose(alike[0].action)))));

/**
 * @param {Report} report
 * @param {(finding: Finding) => void} [choose] shows a finding's evidence
 * @param {(finding: Finding) => import('./dom.js').Child} [more]
 */
export const findingList = (report, choose, more) => el('ol', { class: 'findings' }, report.findings.map(finding => {
  const { rule, cases = [] } = finding, shows = choose && !finding.cases;
  /** @param {Event} event */
  const click = ({ target }) => void (shows && !(target instanceof Element && target.closest('a, summary')) && getSelection()?.isCollapsed && choose(finding));
  return el('li', { 'data-rule': rule, class: shows && 'shows', click },
    el('div', { class: 'rule' }, el('strong', {}, rule), badge(finding.priority), saving(finding, report)),
    el('div', {}, whereList(finding, report), el('p', {}, prose(finding.evidence)), el('p', { class: 'fix' }, el('strong', {}, 'Fix: '), prose(finding.action)),
      cases.length > 1 && fold(`cases ${rule}`, [`All ${figure(cases.length)} cases`, otherFixes(finding)], () => caseGroups(cases))),
    el('div', { class: 'more' }, shows && el('button', { type: 'button' }, 'Show evidence'), more?.(finding)));
}));
