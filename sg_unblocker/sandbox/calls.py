"""One API call: who made it, what it asked for, and how AWS refuses it."""

from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

ACCOUNT = "123456789012"
REGION = "us-east-1"

_READS = ("Describe", "Get", "List", "Lookup", "BatchGet", "Query", "Scan", "Search", "Simulate")


class AwsError(Exception):
    """A refusal, with the code that AWS puts on the wire."""

    def __init__(self, code: str, message: str, status: int = 400) -> None:
        super().__init__(f"{code}: {message}")
        self.code = code
        self.message = message
        self.status = status


@dataclass(frozen=True)
class Caller:
    """A role session. An outsider is anyone but the program under test."""

    account: str = ACCOUNT
    role: str = "operator"
    session: str = "sandbox"
    outsider: bool = False

    @property
    def arn(self) -> str:
        # A session's ARN leaves out the role's path.
        name = self.role.rpartition("/")[2]
        return f"arn:aws:sts::{self.account}:assumed-role/{name}/{self.session}"

    @property
    def role_arn(self) -> str:
        return f"arn:aws:iam::{self.account}:role/{self.role}"


@dataclass(eq=False)
class Call:
    """One attempt at an API call: a retry is another Call. `params` has boto3's names."""

    service: str
    action: str
    params: Json
    region: str
    caller: Caller
    user_agent: str
    time: float
    error: str | None = None

    @property
    def account(self) -> str:
        return self.caller.account

    @property
    def principal(self) -> str:
        return self.caller.arn

    @property
    def write(self) -> bool:
        """Whether the call asks for a change, whatever came of it."""
        return not self.action.startswith(_READS) and not self.params.get("DryRun")

    def get(self, name: str, default: Any = None) -> Any:
        return self.params.get(name, default)

    def __getitem__(self, name: str) -> Any:
        if name not in self.params:
            raise AwsError("MissingParameter", f"The request must contain the parameter {name}")
        return self.params[name]

    def __repr__(self) -> str:
        outcome = f" -> {self.error}" if self.error else ""
        return f"<{self.service}:{self.action} {self.params}{outcome}>"
