// A report's plan: the fixes in the order in which to make them, with a box for each that shows what the ticked ones gain together.
import { placeView } from './code.js';
import { el, failure, fill, hint, prose } from './dom.js';
import { figure, milliseconds, percent } from './format.js';
import { change, setting } from './view.js';

/** @typedef {import('./types.js').Report} Report */
/** @typedef {import('./types.js').WhatIf} WhatIf */
/** @typedef {import('./dom.js').Child} Child */
/** @typedef {(fixes: string[]) => Promise<WhatIf | undefined>} Ask Has the hub predict a set of fixes. */

/** @param {string[]} fixes @returns {string} */
const keyOf = fixes => fixes.toSorted().join();

/** @param {number} savingPct below 100 @returns {string} */
const speedUp = savingPct => `${figure(100 / (100 - savingPct))}x`;

/** The plan in one sentence, as the command gives it. @param {Report} report @returns {string} */
export function planSentence({ plan, step_ms: stepMS }) {
  const parts = plan.map(step => `${step.fix} → ${step.step_ms == null ? `${percent(step.total_saving_pct)} saved` : milliseconds(step.step_ms)}`);
  const subject = ['That fix is', 'Both fixes are'][plan.length - 1] ?? `All ${plan.length} fixes are`, totalPct = plan[plan.length - 1].total_saving_pct;
  return `${stepMS == null ? '' : `${milliseconds(stepMS)} a step; `}${parts.join('; ')}.${totalPct < 100 ? ` ${subject} worth ${speedUp(totalPct)}.` : ''}`;
}

/** @param {Report} report @param {WhatIf} whatIf @returns {Child[]} */
function outcome(report, { step_ms: stepMS, saving_pct: pct }) {
  const savingPct = pct ?? 0, gain = `saves ${percent(savingPct)}${savingPct < 100 ? `, worth ${speedUp(savingPct)}` : ''}`;
  return [
    el('strong', {}, stepMS == null ? `${percent(100 - savingPct)} of the time` : `${milliseconds(stepMS)} a step`),
    el('span', { class: 'left', '--share': 1 - savingPct / 100 }),
    el('span', {}, report.step_ms == null ? `This ${gain}.` : `It is ${milliseconds(report.step_ms)} now. This ${gain}.`),
  ];
}

/** The boxes, and the prediction for those that are ticked. @param {Report} report @param {string[]} rules @param {Ask} [ask] @returns {HTMLElement} */
function chooser(report, rules, ask) {
  const known = new Map([...report.combinations ?? [], ...report.what_if ? [report.what_if] : []].map(whatIf => [keyOf(whatIf.fixes), whatIf]));
  const result = el('div', { class: 'outcome', role: 'status' }), atFirst = setting('fix') ? setting('fix').split(',') : report.what_if?.fixes ?? [];
  const boxes = rules.map(rule => el('input', { type: 'checkbox', value: rule, checked: atFirst.includes(rule), change: () => {
    change({ fix: ticked().join() });
    show();
  } }));
  const ticked = () => boxes.filter(box => box.checked).map(box => box.value);

  /** @returns {Promise<void>} */
  async function show() {
    const fixes = ticked(), key = keyOf(fixes), whatIf = known.get(key);
    result.ariaBusy = String(Boolean(fixes.length && !whatIf && ask));
    if (!fixes.length) fill(result, hint('Tick fixes to see what they gain together.'));
    else if (whatIf) fill(result, outcome(report, whatIf));
    else if (!ask) fill(result, hint(`This file does not hold that combination, as the run has too many fixes or ops. Use \`gpudyno analyze --fix ${fixes.join()}\`.`));
    else {
      fill(result, el('span', { class: 'loading' }, 'Replaying the trace…'));
      /** @type {Child | Child[]} */
      const answer = await ask(fixes).then(found => {
        if (found?.saving_pct == null) throw new Error('The hub gives no prediction for this run any more. Load the page again.');
        known.set(key, found);
        return outcome(report, found);
      }).catch(error => failure(error, show));
      if (keyOf(ticked()) === key) fill(result, answer).ariaBusy = 'false';
    }
  }

  show();
  return el('div', { class: 'chooser' }, el('ul', {}, rules.map((rule, i) => {
    const fix = report.plan.find(step => step.rule === rule)?.fix;
    const place = report.runs.length === 1 && report.findings.find(finding => finding.rule === rule)?.where?.[0];
    return el('li', {}, el('label', {}, boxes[i], el('strong', {}, rule), fix ? el('span', {}, prose(fix)) : el('small', {}, 'adds little to the plan'), place && placeView(place, report)),
      el('small', {}, `${percent(known.get(rule)?.saving_pct)} by itself`));
  })), result);
}

/** @param {Report} report @param {Ask} [ask] a saved report has none @returns {Child} */
export function planCard(report, ask) {
  const rules = (report.combinations ?? []).flatMap(({ fixes }) => (fixes.length === 1 ? fixes : []));
  return report.plan.length > 0 && el('section', { class: 'card plan' }, el('h2', {}, 'Plan'), el('p', { class: 'summary' }, prose(planSentence(report))),
    chooser(report, rules, ask), hint('Savings are predicted by replaying the trace, without the profiler’s cost. They do not add up, because one fix can uncover or remove the cause of another.'));
}
