"""The package as users get it. Its dependencies are those already installed."""

import shutil
import subprocess
import sys

import pytest

from tests.sweeping import PROJECT, environment

pytestmark = pytest.mark.slow

PIP = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def package_files(root):
    files = (path for package in ("ids", "sweeps") for path in (root / package).rglob("*"))
    return {p.relative_to(root) for p in files if p.is_file() and "__pycache__" not in p.parts}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the working tree, so that building leaves nothing in the checkout."""
    copy = tmp_path_factory.mktemp("source")
    for name in (*package_files(PROJECT), "pyproject.toml", "README.md"):
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(PROJECT / name, copy / name)
    author = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for step in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Copy"]):
        run("git", *step, cwd=copy)
    return copy


def installed_command(requirement, folder):
    """Installs into `folder`, and returns a function that runs its `sweeps` there."""
    site = folder / "site"
    run(*PIP, "install", "--no-deps", "--target", site, requirement)
    assert package_files(site) == package_files(PROJECT)
    there = {"cwd": folder, "env": environment(folder) | {"PYTHONPATH": str(site)}}
    located = run(sys.executable, "-c", "import ids, sweeps; print(ids, sweeps)", **there)
    assert located.count(str(site)) == 2
    return lambda *arguments: run(site / "bin" / "sweeps", *arguments, **there)


def test_the_demo_runs_from_a_wheel(source, tmp_path):
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, source)
    (wheel,) = tmp_path.glob("*.whl")
    said = installed_command(wheel, tmp_path)("demo", "--out", "demo")
    reports = list(tmp_path.glob("demo/*/report.html"))
    assert len(reports) == said.count("Best on validation") > 0
    assert all("simulated traffic" in report.read_text() for report in reports)


def test_a_git_url_installs_the_same_files_and_the_command(source, tmp_path):
    assert "demo" in installed_command(f"git+{source.as_uri()}", tmp_path)("--help")
