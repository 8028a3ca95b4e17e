"""A program and its library as a distribution ships them: stripped, with debug files apart."""

from pathlib import Path

from lib import elf, spinners
from lib.build import build
from lib.frames import assert_unnamed, unnamed_frames
from lib.profile import Profile

CHAINS = {("main", "run", "heavy", "spin"), ("main", "run", "light", "detour", "spin")}


class Shipped:
    def __init__(self, directory: Path) -> None:
        library = spinners.library("-g")
        program = build("spinner.c", "-g", "-DLAUNCHER", f"-L{library.parent}", "-lspinner")
        self.debug_directory = directory / "debug"
        self.debug_files = [
            elf.debug_file(file, self.debug_directory / f"{file.name}.debug")
            for file in (program, library)
        ]
        self.program, self.library = (
            elf.stripped(file, directory / "bin" / file.name, link)
            for file, link in zip((program, library), self.debug_files)
        )
        self.command = "env", f"LD_LIBRARY_PATH={self.library.parent}", self.program

    def assert_named(self, profile: Profile) -> None:
        assert profile.share(lambda stack: stack.since("main") in CHAINS) > 0.8, str(profile)
        # The dynamic linker's stubs have no names in any debug file.
        unnamed = unnamed_frames(profile, self.program) | unnamed_frames(profile, self.library)
        assert profile.where(lambda stack: unnamed & set(stack.user)).total <= 1, str(profile)

    def assert_unnamed(self, profile: Profile) -> None:
        """Only the names are lost."""
        assert_unnamed(profile, self.library)
        assert profile.share(lambda stack: "run" in stack.user and not stack.incomplete) > 0.8
        assert not profile.lost, str(profile)
