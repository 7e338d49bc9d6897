"""The meaning of each term that a board uses."""

TRACKS = {
    "zero-knowledge": "Is given no registry and no results.",
    "registry": "May read a capability registry.",
    "oracle-informed": "May learn from the results of training tables.",
    "pilot": "May run cheap trials on the table itself.",
    "reference": "Worked out from the oracle, for scale.",
}

REFERENCES = {
    "remeasure": "Running every synthesizer once: one seed's order, scored against the others.",
    "best-fixed": "One order for each intent, learned on training tables and blind to this one.",
    "chance": "The exact expectation of a random order.",
}

MARKS = {
    "choice": "The cheapest language model that is not shown worse than the best one.",
    "frontier": "No other language model is both better and cheaper.",
    "incomplete": "It was stopped early. Once it has six families, it is ranked and tested by its "
    "differences from the other runs on the cases that it answered.",
    "dropped": "A race showed it worse than the leader and stopped it. It is ranked and tested by "
    "its differences from the other runs on the cases that it answered.",
    "superseded": "A later run has the same settings, and only that one can lead or be chosen.",
    "invalid": "So many answers were no ranking of the candidates. Each scores as chance.",
    "constrained": "Decoding allowed only valid rankings, so none could be invalid.",
    "mixed formats": "Only some of its cases were asked under a schema or a grammar.",
    "trials": "Their CPU time, as a share of measuring every candidate once for each case.",
    "outside": "It took the benchmark through the MCP server, and could have read the answers.",
    "tuned on these tables": "Its prompt learned from their answers, so its figures are too good.",
    "published": "One of the project's own runs, scored on the cases of this board.",
    "no tool calls": "The agent was offered tools, and its model used none of them.",
}

TERMS = {
    "Case": "One table with one intent, for which an agent ranks the synthesizers.",
    "Intent": "What the synthetic table is for, such as privacy or utility.",
    "Stress": "A trait that makes a table hard to synthesize, such as skew.",
    "Family": "A table with the tables derived from it. Intervals and tests count it once.",
    "Oracle": "The order found by running and scoring every synthesizer on the table.",
    "Split": "Which of a suite's tables are asked: its train tables, its test tables, or all.",
    "Registry": "A written account of what each synthesizer is good at.",
    "Track": "What an agent may know. Agents are ranked within their track.",
    "Beyond noise": "A paired test rules out luck at the 5% level, adjusted for all the pairs of "
    "agents on the board. Agents that are not separated may still differ.",
    "Letters": "Agents that share a letter are not separated on pair regret. The others differ "
    "beyond noise.",
    "Ranks": "On a large board, in place of letters: the best and the worst rank within its track "
    "that the tests leave open for an agent.",
}

USAGE = {
    "Cost": "What the run would have paid with no cache.",
    "p95": "The time within which 95% of the calls were answered.",
    "Invalid": "The share of answers that were no ranking of the candidates.",
    "Echo": "The share of answers that only repeat the shuffled order in which the candidates "
    "were shown.",
    "Calls": "The requests that got a reply. A cached one keeps the cost and time of the first.",
    "Retries": "The attempts that failed before a reply came.",
    "Tool calls": "How often the model used the agent's tools.",
    "Tokens": "As the server counted them. Those that come out include the reasoning.",
    "Strict/lenient/repaired": "How many rankings came as the JSON that was asked for, in another "
    "form, and only after the model was asked again.",
    "Spearman of the order shown": "What repeating the order shown would have scored, by luck.",
}
