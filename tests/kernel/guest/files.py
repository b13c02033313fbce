"""The guest's folders, and whole files."""

JOB = "/run/job"  # shared with the host
LOGS = "/run/logs"  # in memory until the end, since the clock leaps during a write to the host


def read(path: str) -> str:
    with open(path, errors="replace") as file:
        return file.read()


def write(path: str, text: str) -> None:
    with open(path, "w") as file:
        file.write(text)
