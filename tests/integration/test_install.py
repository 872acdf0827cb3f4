"""What `meson install`, the Debian package and a fresh clone give. Nothing outside the test's folder changes."""
import json
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, COMMAND, PROGRAMS, ROOT, environment, heapmon, only_row, run, started
from obedient import ALLOCATE, LARGE, obedient

BUILD_TIMEOUT = 3600
MANUAL = BUILD / "scripts/install/heapmon.1"


def assert_main_job(done):
    assert only_row(done.sites, function="ordered_site")["total_bytes"] == LARGE
    assert "ordered_site" in done.stderr


def folder_in(parent, name):
    (parent / name).mkdir()
    return parent / name


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    top = tmp_path_factory.mktemp("install")
    run(["meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", top / "staged"])
    return next(top.glob("staged/**/bin/heapmon")).parents[1].rename(top / "moved")


def test_exactly_the_promised_files_are_installed(prefix):
    files = {re.sub(r"^lib[^/]*/([^/]*-linux-[^/]*/)?", "lib/", str(path.relative_to(prefix)))
             for path in prefix.rglob("*") if not path.is_dir()}
    assert files == {"bin/heapmon", "include/heapmon.h", "lib/libheapmon.so", "lib/pkgconfig/heapmon.pc",
                     "share/man/man1/heapmon.1", "share/bash-completion/completions/heapmon"}


def test_the_library_and_the_command_find_each_other_in_a_moved_prefix(prefix, tmp_path):
    library = next(prefix.rglob("libheapmon.so"))
    assert_main_job(run([obedient(), ALLOCATE], folder_in(tmp_path, "a"), environment({"LD_PRELOAD": library})))
    (tmp_path / "link").symlink_to(prefix / "bin/heapmon")
    done = run([tmp_path / "link", "run", "printenv", "LD_PRELOAD"], tmp_path)
    assert done.stdout == f"{library}\n"


def test_pkg_config_follows_a_moved_prefix(prefix, tmp_path):
    env = environment({"PKG_CONFIG_PATH": next(prefix.rglob("pkgconfig"))})
    flags = run(["pkg-config", "--cflags", "--libs", "heapmon"], env=env).stdout.split()
    library = run(["pkg-config", "--variable=preload", "heapmon"], env=env).stdout.strip()
    assert [Path(flag.removeprefix("-I")).resolve() for flag in flags] == [prefix / "include"]
    run(["gcc", *flags, PROGRAMS / "is_loaded.c", "-o", "program"], tmp_path)
    assert run(["./program"], tmp_path).stdout == "0\n"
    assert run(["./program"], tmp_path, environment({"LD_PRELOAD": library})).stdout == "1\n"


@pytest.mark.root
def test_the_bare_preload_works_once_the_package_is_installed(tmp_path):
    package = run([ROOT / "scripts/build-deb", tmp_path], env=environment({"BUILD_DIR": BUILD}),
                  timeout=BUILD_TIMEOUT).stdout.strip()
    # dpkg works on overlays that only this mount namespace sees.
    script = """
        mount -t tmpfs none layers
        for top in usr etc var; do
          mkdir layers/$top layers/$top.work
          mount -t overlay none -o lowerdir=/$top,upperdir=layers/$top,workdir=layers/$top.work /$top
        done
        dpkg --no-triggers --install "$1"
        dpkg --triggers-only libc-bin
        ldconfig -p | grep libheapmon.so
        (cd bare && LD_PRELOAD=libheapmon.so "$2" "$3")
        (cd run && heapmon run "$2" "$3")
        dpkg --no-triggers --purge heapmon
        test ! -e /usr/bin/heapmon
    """
    folders = [folder_in(tmp_path, name) for name in ("bare", "run", "layers")]
    before = shutil.which("heapmon")
    done = run(["unshare", "--mount", "sh", "-ec", script, "sh", package, obedient(), ALLOCATE], tmp_path,
               environment({"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}))
    for done.folder in folders[:2]:
        assert_main_job(done)
    assert shutil.which("heapmon") == before
    assert re.fullmatch(r"libc6 \(.*\)\n", run(["dpkg-deb", "--field", package, "Depends"]).stdout)


def test_the_main_job_runs_from_a_fresh_clone(tmp_path):
    clone = tmp_path / "clone"
    run(["git", "-c", "safe.directory=*", "clone", "--quiet", f"file://{ROOT}", clone])
    # With the same flags as this build, ccache has every object already.
    werror = only_row(json.loads((BUILD / "meson-info/intro-buildoptions.json").read_text()), name="werror")["value"]
    run(["meson", "setup", "build", f"-Dwerror={str(werror).lower()}"], clone)
    run(["meson", "compile", "-C", "build", "-j", len(os.sched_getaffinity(0))], clone, timeout=BUILD_TIMEOUT)
    env = environment({"LD_PRELOAD": clone / "build/libheapmon.so"})
    assert_main_job(run([obedient(), ALLOCATE], folder_in(tmp_path, "elsewhere"), env))
    assert run(["git", "status", "--porcelain"], clone).stdout == ""


def verbs():
    return re.findall(r"^  (\w+)  ", heapmon("--help").stdout, re.M)


def flags_of(verb):
    return set(re.findall(r"^  (?:-\w, )?(--[\w-]+)", heapmon(verb, "--help").stdout, re.M))


def test_the_manual_is_clean_and_has_every_verb_flag_and_setting():
    assert run(["groff", "-man", "-ww", "-z", MANUAL]).stderr == ""
    text = run(["groff", "-man", "-Tascii", "-P-cbou", MANUAL]).stdout
    assert {"run", "report", "diff", "check", "top", "control", "snapshot", "threads", "attach"} <= set(verbs())
    for verb in verbs():
        section = re.search(rf"^   heapmon {verb}\b(.*\n)(^(    .*)?\n)*", text, re.M)[0]
        assert all(flag in section for flag in flags_of(verb) - {"--help"}), verb
    assert "HEAPMON_THRESHOLD=SIZE" in text


def test_the_settings_page_has_every_setting_with_its_default():
    manual = MANUAL.read_text().replace("\\-", "-")
    defaults = dict(re.findall(r"^\\fB(HEAPMON_\w+).*\n.*\n(?:The default is (.*)\.$)?", manual, re.M))
    page = dict(re.findall(r"^\| `(HEAPMON_\w+)` \| `?([^`|]*?)`? ?\|", (ROOT / "docs/settings.md").read_text(), re.M))
    assert page == defaults and page["HEAPMON_THRESHOLD"] == "1MiB"
    assert {"--" + name[8:].lower().replace("_", "-") for name in page} <= flags_of("run")


def completions(folder, line):
    """What bash offers at the end of the line."""
    script = f"""
        source /usr/share/bash-completion/bash_completion
        source {ROOT}/scripts/install/completion.bash
        COMP_LINE=$1 COMP_POINT=${{#1}} COMP_WORDS=("${{@:2}}") COMP_CWORD=$(($# - 2))
        _heapmon
        printf '%s\\n' "${{COMPREPLY[@]}}"
    """
    words = re.findall(r"=|[^ =]+|(?<= )$", line)
    env = environment({"PATH": f"{COMMAND.parent}:{os.environ['PATH']}"})
    return set(run(["bash", "-c", script, "bash", line, *words], folder, env).stdout.split())


def test_completion_offers_every_verb_and_flag(tmp_path):
    assert completions(tmp_path, "heapmon ") == {*verbs(), "--help", "--version"}
    for verb in verbs():
        assert completions(tmp_path, f"heapmon {verb} --") == flags_of(verb)


@pytest.mark.parametrize("line, offered", [
    ("report --format p", {"pprof", "prometheus"}), ("report --format=cs", {"csv"}), ("report --top ", set()),
    ("report --by site ", {"a.heapmon", "folder"}), ("diff a.heapmon a", {"a.heapmon"}),
    ("snapshot 1 -o a", {"a.heapmon", "a.csv"}), ("control 1 st", {"start", "stop"}), ("run --export ", {"folder"}),
    ("run --leaks=", {"0", "1"}), ("run --allocator j", {"jemalloc"}), ("run --top 3 --leaks sha256s", {"sha256sum"}),
    ("run --top=3 -- sha256s", {"sha256sum"}), ("run -- heapmon control 1 c", {"clear"}), ("nothing ", set())])
def test_completion_offers_what_fits(tmp_path, line, offered):
    (tmp_path / "a.heapmon").touch()
    (tmp_path / "a.csv").touch()
    (tmp_path / "folder").mkdir()
    assert completions(tmp_path, f"heapmon {line}") == offered


def test_completion_offers_pids(tmp_path):
    with started([obedient()], stdout=subprocess.DEVNULL) as process:
        offered = completions(tmp_path, "heapmon top ")
    assert str(process.pid) in offered and all(word.isdigit() for word in offered)
