"""Types from the vtables of the objects that are live at exit."""
import pytest
from harness import compile_program, profile


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
@pytest.mark.parametrize("arguments, more", [([], {}), (["many"], {"many_squares": "Square"})], ids=["few", "many"])
def test_only_sites_whose_blocks_agree_are_named(tmp_path, compiler, arguments, more):
    done = profile([compile_program("vtable_objects.cpp", compiler=compiler), *arguments], tmp_path)
    assert {row["function"]: row["type"] for row in done.sites if row["type"]} == {"few_circles": "Circle", **more}
