"""The project's commands. `nox -l` lists them."""

import shutil
import tempfile
from pathlib import Path

import nox

PROJECT = nox.project.load_toml("pyproject.toml")
KERNEL_TESTS = [
    "tests/kernels",
    "tests/null",
    "tests/statistics",
    "tests/data",
    "tests/models",
    "tests/search/test_branch_and_bound.py",
    "tests/search/test_objectives.py",
    "tests/screening/test_each_class.py",
    "tests/screening/test_each_outcome.py",
    "tests/selectors/test_redundancy.py",
    "tests/selectors/test_lars.py",
]
nox.options.sessions = ["lint", "types", "docs", "tests"]
nox.options.reuse_venv = "yes"


def group(name: str) -> tuple[str, ...]:
    return nox.project.dependency_groups(PROJECT, name)


@nox.session
def demo(session: nox.Session) -> None:
    """Find 30 real measurements among 100,000 decoys, with 10,000 permutations."""
    session.install("-e", ".")
    session.run("python", "examples/hidden_measurements.py")


@nox.session
def tests(session: nox.Session) -> None:
    """Run the tests and the docs' examples. Arguments after -- go to pytest."""
    session.install("-e", ".", *group("tests"))
    session.run("pytest", "-n", "auto", *session.posargs)


@nox.session
def lint(session: nox.Session) -> None:
    """Check the style of all code, and that imports run downwards only."""
    session.install(*group("lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")
    session.run("lint-imports", "--no-cache", env={"PYTHONPATH": "src"})


@nox.session
def types(session: nox.Session) -> None:
    """Check the source's types."""
    session.install("-e", ".", *group("types"))
    session.run("mypy")


@nox.session
def docs(session: nox.Session) -> None:
    """Build the manual in build/site. A broken link or a page outside the navigation fails."""
    session.install(*group("docs"))
    session.run("mkdocs", "build")


@nox.session
def oldest(session: nox.Session) -> None:
    """Run the tests on the oldest versions of the dependencies that pyproject.toml admits."""
    extras = PROJECT["project"]["optional-dependencies"].values()
    wanted = [*PROJECT["project"]["dependencies"], *(name for extra in extras for name in extra)]
    session.install("-e", ".", *(name.replace(">=", "==") for name in wanted), *group("tests"))
    # Without this, scikit-learn 1.6 cannot list its estimator checks beside anndata.
    session.run("pytest", "-n", "auto", *session.posargs, env={"SCIPY_ARRAY_API": "1"})


@nox.session
@nox.parametrize(
    "setting", ["NUMBA_BOUNDSCHECK=1", "NUMBA_CPU_NAME=generic"], ["bounds", "generic"]
)
def kernels(session: nox.Session, setting: str) -> None:
    """Run the kernels' tests with bounds checking, or without this CPU's vector instructions."""
    session.install("-e", ".", *group("tests"))
    session.run("pytest", "-n", "auto", *KERNEL_TESTS, env=dict([setting.split("=")]))


def try_installed(session: nox.Session, requirement: str) -> None:
    """Outside the checkout, the common jobs must compile nothing, and the main job must run."""
    session.install(requirement)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy("examples/hidden_measurements.py", folder)
        with session.chdir(folder):
            empty = {"NUMBA_CACHE_DIR": folder}
            session.run("python", "-c", "import featsift; featsift.warm_up()", env=empty)
            if compiled := [file.name for file in Path(folder).rglob("*.kernel")]:
                session.error(f"These kernels were not shipped: {compiled}")
            session.run("python", "hidden_measurements.py", env=empty)


def build_and_try(session: nox.Session, folder: str, **environment: str) -> None:
    session.install("build")
    session.run("python", "-m", "build", "--outdir", folder, env=environment)  # via the sdist
    (wheel,) = Path(folder).glob("*.whl")
    try_installed(session, str(wheel))


@nox.session(reuse_venv=False)
@nox.parametrize("source", ["wheel", "git"], ["wheel", "git"])
def package(session: nox.Session, source: str) -> None:
    """Install the built wheel, or the committed code, with no extras, and try it."""
    if source == "wheel":
        with tempfile.TemporaryDirectory() as folder:
            build_and_try(session, folder)
    else:
        try_installed(session, f"git+{Path.cwd().as_uri()}")


@nox.session(reuse_venv=False)
def release(session: nox.Session) -> None:
    """Build the sdist and a wheel with kernels for x86-64-v3 and v4 in dist/, and try the wheel."""
    shutil.rmtree("dist", ignore_errors=True)
    build_and_try(session, "dist", FEATSIFT_BUILD_CPUS="x86-64-v3,x86-64-v4")


@nox.session
def bench(session: nox.Session) -> None:
    """Time featsift beside its peers. Arguments after -- go to benchmarks/report.py."""
    session.install("-e", ".", *group("bench"))
    session.run("python", "benchmarks/report.py", *session.posargs)
