"""The sources that take more than a row of `compute.py` or `data.py`."""

from collections.abc import Iterator

import jmespath

from sg_unblocker.aws.batching import chunks
from sg_unblocker.holders.latent.source import Search, Source
from sg_unblocker.holders.reads import Naming
from sg_unblocker.holders.services import functions

PROJECTS_PER_CALL = 100
PROJECT_GROUPS = "[vpcConfig.securityGroupIds, environment.dockerServer.securityGroupIds][]"


def _idle_functions(search: Search) -> Iterator[Naming]:
    listed = functions.versions(search.reader)
    for version, enis in functions.served(listed, search.enis()):
        if not enis:
            number = "" if version["version"] == functions.LATEST else version["version"]
            yield Naming(version["name"], version["vpc"]["SecurityGroupIds"], number)


def _codebuild_projects(search: Search) -> Iterator[Naming]:
    reader = search.reader
    for names in chunks(reader.every("codebuild", "ListProjects", "projects"), PROJECTS_PER_CALL):
        answer = reader.get("codebuild", "BatchGetProjects", names=list(names))
        for project in answer.get("projects", ()):
            yield Naming(project.get("name"), jmespath.search(PROJECT_GROUPS, project))


def _glue_connections(search: Search) -> list[Naming]:
    groups = "PhysicalConnectionRequirements.SecurityGroupIdList"
    path = f"ConnectionList[?{groups}].[Name, {groups}]"
    return [
        Naming(*it) for it in search.reader.every("glue", "GetConnections", path, HidePassword=True)
    ]


IDLE_FUNCTIONS = Source(
    name="idle-lambda",
    covers="Lambda functions and published versions that no ENI serves",
    references=_idle_functions,
    breaks="it cannot start again",
    way_out="give the function other groups, or delete the version",
    actions=("lambda:ListFunctions",),
)

CODEBUILD_PROJECTS = Source(
    name="codebuild-project",
    covers="CodeBuild projects",
    references=_codebuild_projects,
    breaks="its next build fails",
    way_out="give it other groups (aws codebuild update-project --vpc-config)",
    actions=("codebuild:BatchGetProjects", "codebuild:ListProjects"),
)

GLUE_CONNECTIONS = Source(
    name="glue-connection",
    covers="Glue connections, read without their passwords",
    references=_glue_connections,
    breaks="the jobs and crawlers that use it fail",
    way_out="give it other groups (aws glue update-connection)",
    actions=("glue:GetConnections",),
)
