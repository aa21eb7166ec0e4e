"""Names the segment of a job: all besides the commit and the hardware that shapes its times."""

from dataclasses import dataclass, replace

from benchmarks.building.builder import Builder
from benchmarks.child.frameworks.registry import FRAMEWORKS
from benchmarks.config.schema import Framework
from benchmarks.digest import digest
from benchmarks.measuring.framework_environment import ENVIRONMENT_VERSION
from benchmarks.messages import MeasureRequest


@dataclass(frozen=True)
class SegmentName:
    key: str
    former_key: str  # the first release counted the reference's packages too
    versions: dict[str, str]


def name_segment(
    request: MeasureRequest, builder: Builder, reference: str, driver: str, cores: list[int]
) -> SegmentName:
    """`reference` is its interpreter's fingerprint, and `cores` its share if it has only a part."""
    unused = [name for each in request.references for name in _only_for(each, request.subject)]
    own = replace(builder, interpreter=builder.interpreter.without(unused))
    shared = (request.plan.version, ENVIRONMENT_VERSION, driver)
    versions = own.interpreter.versions | {"Paceline's measuring": str(ENVIRONMENT_VERSION)}
    return SegmentName(
        digest(own.recipe, *shared, "", *cores),
        digest(builder.recipe, *shared, reference, *cores),
        versions | ({"the job's cores": str(cores[0])} if cores else {}),
    )


def _only_for(reference: Framework, subject: Framework) -> list[str]:
    """The packages that a reference loads and the subject does not, should they be side by side."""
    if reference.python != subject.python:
        return []
    if reference.framework != subject.framework:
        return [reference.import_name, *FRAMEWORKS[reference.framework].packages()]
    is_built_on_it = subject.import_name != reference.import_name == subject.framework
    return [] if is_built_on_it else [reference.import_name]
