from synthony_eval.leaderboards.usage import RunUsage, usage_facts

usage = usage_facts


def trials(used: RunUsage) -> str:
    return usage(used)["Trials"]
