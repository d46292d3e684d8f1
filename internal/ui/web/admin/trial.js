// Who a policy would have stopped: by what monitored limits noted, and by a replay of recent calls under a draft.
import { div, fill, h, span } from "../dom.js";
import { count, moment, money, plural } from "../format.js";
import { messageOf } from "../request.js";
import { address, here } from "../shell.js";
import { badge, card, empty, heading, link, notice, prose, stacked, table, tabs, when } from "../widgets.js";
import { get, send } from "./api.js";

/** @type {[string, string][]} */
const ranges = [["24h", "24 hours"], ["7d", "7 days"], ["31d", "31 days"]];
/** Each list starts with the first of these, and "Show more" goes on to the next. */
const lengths = [100, 500, 5000];
const shownInPreview = 8;

/** @param {URLSearchParams} query */
export async function trial(query) {
  const since = query.get("since") ?? "31d";
  const report = await get("trial", { since });
  const shown = lengths.find((length) => length === Number(query.get("limit"))) ?? 100;
  const more = lengths.find((length) => length > shown);
  const first = (/** @type {unknown[]} */ list) => list.length > shown && [span("muted", `The first ${count(shown)}`), more !== undefined && link(here({ limit: more }), "Show more")];
  const nobody = report.monitored.length
    ? empty("Nobody would have been refused", "No call reported in this period met a monitored limit or rule.")
    : empty("Nothing is monitored", prose("Give a limit or a key `mode: monitor` to see who it would refuse before it refuses anyone."), link(address("limits"), "Keys and limits"));
  return [
    heading("Trial", "Calls that passed only because a limit or rule is monitored.", tabs("Period", ranges.map(([value, text]) => [text, here({ since: value }), value === since]))),
    report.rules.length > 0 && card("By limit or rule", first(report.rules), table(report.rules.slice(0, shown), [
      { title: "Limit or rule", kind: "widest", cell: (rule) => rule.rule },
      { title: "People", kind: "number", cell: (rule) => count(rule.people) },
      ...outcomes(),
    ], null)),
    card("Who would have been refused", first(report.people), table(report.people.slice(0, shown), [
      { title: "Person", cell: (row) => stacked(link(address("spend", { user: row.user, by: "model" }), row.user), `key ${row.key}`) },
      { title: "By", kind: "wide", cell: (row) => row.rule },
      ...outcomes(),
    ], nobody), leftOut(report, shown)),
    report.monitored.length > 0 && card("Monitored now", first(report.monitored), table(report.monitored.slice(0, shown), [{ title: "Limit or rule", cell: (name) => prose(name) }], null)),
  ];
}

/** @returns {Column<TrialStopped>[]} */
const outcomes = () => [
  { title: "Refused", kind: "number", cell: (row) => count(row.refused) },
  { title: "Held", kind: "number", minor: true, cell: (row) => count(row.held) },
  { title: "Cost refused", kind: "number", minor: true, cell: (row) => money(row.refused_cost_usd) },
  { title: "Last", kind: "tight", minor: true, cell: (row) => when(row.last) },
];

/**
 * @param {TrialFindings} found
 * @param {number} shown
 */
function leftOut(found, shown) {
  const more = found.people.length + (found.left_out ?? 0) - shown;
  return more > 0 && h("p", { className: "muted small" }, `And ${count(more)} more, with fewer calls refused.`);
}

/**
 * A part of a preview, which fills itself in once the replay ends, so that it keeps nobody waiting.
 * @param {string} source the policy's text
 */
export function triedOnRecentCalls(source) {
  const element = div("tried", span("muted", "Trying it on the fleet's recent calls…"));
  const abandoned = new AbortController();
  // A dialog's close does not bubble, but it can be captured.
  addEventListener("close", () => element.closest("dialog")?.open || abandoned.abort(), { capture: true, signal: abandoned.signal });
  send("POST", "trial/dry-run", source, {}, abandoned.signal)
    .then(async (reply) => fill(element, describeDryRun(await reply.json())))
    .catch((error) => fill(element, notice("warn", prose(`It could not be tried on recent calls: ${messageOf(error)}`))));
  return element;
}

/** @param {TrialDryRun} run */
function describeDryRun(run) {
  if (!run.calls) return span("muted", "There are no recent calls to try it on.");
  return [
    h("p", {}, `Of ${plural(run.calls, "call")} since ${moment(run.since)}, this policy would have refused `, h("b", {}, count(run.refused)), ` and held ${count(run.held)}.`,
      run.refused > 0 && " Top-ups are not counted, so a call that one paid for is listed as refused.",
      run.rules.some((rule) => rule.monitored) && " What it only monitors lets calls pass, and is listed as if enforced."),
    table(run.people.slice(0, shownInPreview), [
      { title: "Person", cell: (row) => row.user },
      { title: "By", cell: (row) => [row.rule, " ", row.monitored && badge("plain", "only monitored")] },
      ...outcomes().slice(0, 2),
    ], null),
    leftOut(run, shownInPreview),
  ];
}
