from grouptalk.runtime import Runtime


def choose_precision(asked: str, runtime: Runtime, *, calibrated: bool) -> str:
    return "fp32"
