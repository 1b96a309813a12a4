"""botocore's exceptions, turned into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from botocore import exceptions
from botocore.parsers import ResponseParserError

from sg_unblocker.model.errors import UnblockerError, UsageError

# The services whose IAM prefix is not their client's name.
IAM_PREFIXES = {
    "bedrock-agentcore-control": "bedrock-agentcore",
    "cloudhsmv2": "cloudhsm",
    "efs": "elasticfilesystem",
    "elb": "elasticloadbalancing",
    "elbv2": "elasticloadbalancing",
    "emr": "elasticmapreduce",
    "opensearch": "es",
}
# The operations that IAM knows by another name.
IAM_NAMES = {"DescribeInstanceProfiles": "ListInstanceProfiles"}
DENIED = {"AccessDenied", "AccessDeniedException", "AuthorizationError", "UnauthorizedOperation"}
THROTTLED = {
    "EC2ThrottledException",
    "RequestLimitExceeded",
    "RequestThrottled",
    "Throttling",
    "ThrottlingException",
    "TooManyRequestsException",
}
EXPIRED = {"ExpiredToken", "ExpiredTokenException", "RequestExpired"}

# Our key in an answer's metadata: some try of the call may have gone through unconfirmed.
IN_DOUBT = "InDoubt"


def iam_action(service: str, operation: str) -> str:
    return f"{IAM_PREFIXES.get(service, service)}:{IAM_NAMES.get(operation, operation)}"


def client_of(action: str) -> str:
    """The service that answers an IAM action. Both generations of ELB give the newer."""
    prefix = action.partition(":")[0]
    return {iam: service for service, iam in IAM_PREFIXES.items()}.get(prefix, prefix)


class AwsError(UnblockerError):
    """A call failed. `code` is empty when AWS never answered."""

    def __init__(
        self, action: str, code: str, message: str, *, status: int = 0, in_doubt: bool = False
    ) -> None:
        self.action = action
        self.code = code
        self.message = message
        self.denied = code in DENIED
        self.transient = not code or status >= 500 or code in THROTTLED
        self.may_have_landed = not code or in_doubt
        if self.denied and action == "sts:AssumeRole":
            # AWS's message names the role. Its answer is the same for all of these causes.
            check = "check that the role exists and trusts the caller, and targets.external_id"
            super().__init__(f"AWS denied {action}: {message}; {check}")
        elif self.denied:
            super().__init__(f"AWS denied {action}; grant it (see `sg-unblocker iam-policy`)")
        else:
            super().__init__(f"{action} failed: " + ": ".join(filter(None, (code, message))))

    @property
    def about_credentials(self) -> bool:
        return self.action.startswith("sts:")

    @property
    def denied_action(self) -> str:
        return self.action if self.denied else ""

    @property
    def not_found(self) -> bool:
        return "NotFound" in self.code


class CredentialsError(AwsError):
    """The call could not be made as anyone. That says nothing about what it asked for."""

    def __init__(self, cause: str, *, in_doubt: bool = True) -> None:
        super().__init__("sts:GetCallerIdentity", "ExpiredToken", cause, in_doubt=in_doubt)
        self.args = (
            f"the AWS credentials have expired or cannot be fetched: {cause.rstrip('.')}; "
            "sign in again, and check this machine's clock",
        )


class ServiceMissing(AwsError):
    """The service does not exist in this region, so nothing in it can name a group."""


class OddAnswer(AwsError):
    """AWS answered, but a field is missing or is not what its model promises."""


@contextmanager
def understood(what: str) -> Iterator[None]:
    """For code that takes an answer apart, so that an odd one fails a read and nothing more."""
    try:
        yield
    except (LookupError, AttributeError, TypeError, ValueError) as error:
        message = f"a field is missing or odd ({type(error).__name__}: {error})"
        raise OddAnswer(f"reading {what}", "OddAnswer", message) from error


@contextmanager
def translated(service: str, operation: str) -> Iterator[None]:
    action = iam_action(service, operation)
    try:
        yield
    except exceptions.ClientError as error:
        detail, meta = error.response.get("Error", {}), error.response.get("ResponseMetadata", {})
        if detail.get("Code") in EXPIRED:
            cause = detail.get("Message") or detail["Code"]
            raise CredentialsError(cause, in_doubt=bool(meta.get(IN_DOUBT))) from error
        # Credentials are fetched during the first call that needs them.
        if error.operation_name.startswith("AssumeRole"):
            action = iam_action("sts", error.operation_name)
        raise AwsError(
            action,
            detail.get("Code") or "Unknown",
            detail.get("Message") or "",
            status=meta.get("HTTPStatusCode", 0),
            in_doubt=bool(meta.get(IN_DOUBT)),
        ) from error
    except exceptions.NoCredentialsError as error:
        raise UnblockerError(
            "no AWS credentials found; pass --profile, or set AWS_PROFILE or AWS_ACCESS_KEY_ID"
        ) from error
    except (exceptions.ProfileNotFound, exceptions.InvalidRegionError) as error:
        raise UsageError(str(error)) from error
    except exceptions.BotoCoreError as error:
        raise AwsError(action, "", str(error)) from error
    except ResponseParserError as error:
        raise AwsError(action, "", "the answer could not be parsed") from error
