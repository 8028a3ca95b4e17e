"""Real builds of .NET from conda-forge, which are kept in the cache, and programs for them."""

import hashlib
import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from lib.build import OUTPUT, build
from python.interpreters import conda

HERE = Path(__file__).parent
QUIET = ("DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1")
SCRATCH = OUTPUT / "dotnet"  # a runtime that is killed leaves its sockets and pipes behind
REFERENCES = (
    "Private.CoreLib",
    "Runtime",
    "Console",
    "Collections",
    "Threading",
    "Threading.Thread",
)


@dataclass(frozen=True)
class Dotnet:
    version: str
    root: Path

    @property
    def framework(self) -> Path:
        return next(self.root.glob("shared/Microsoft.NETCore.App/*"))

    @property
    def sdk(self) -> Path:
        prefix = conda(f"dotnet-sdk-{self.version}", f"dotnet-sdk={self.version}").parent
        return next(prefix.glob("lib/dotnet/sdk/*"))

    def command(self, *arguments: object, settings: str = "") -> tuple[str, ...]:
        """`settings` are such as "TieredCompilation=0", with spaces between."""
        variables = (f"DOTNET_{setting}" for setting in settings.split())
        SCRATCH.mkdir(parents=True, exist_ok=True)
        launcher = "env", f"TMPDIR={SCRATCH}", *QUIET, *variables, str(self.root / "dotnet")
        return *launcher, *map(str, arguments)

    def compiler(self, *arguments: object) -> tuple[str, ...]:
        references = (f"-r:{self.framework}/System.{name}.dll" for name in REFERENCES)
        options = ("-nologo", "-noconfig", "-unsafe", "-optimize", "-warnaserror", *references)
        csc = self.sdk / "Roslyn/bincore/csc.dll"
        return self.command(csc, *options, *arguments, settings="ROLL_FORWARD=Major")

    def program(self, source: Path, *options: str) -> Path:
        """The assembly. Its PDB lies beside it, and so does the shop's native library."""
        library = build(str(HERE / "shop.c"), "-fPIC", "-shared", name="libshop.so")
        command = self.compiler("-debug:portable", *options, source)
        digest = hashlib.sha256(repr((command, library)).encode() + source.read_bytes())
        directory = OUTPUT / "workloads" / digest.hexdigest()[:16]
        if not directory.exists():
            partial = directory.with_name(f"partial-{os.getpid()}")
            partial.mkdir(exist_ok=True)
            subprocess.run([*command, f"-out:{partial / source.stem}.dll"], check=True)
            framework = {"name": "Microsoft.NETCore.App", "version": self.framework.name}
            settings = json.dumps({"runtimeOptions": {"framework": framework}})
            (partial / f"{source.stem}.runtimeconfig.json").write_text(settings)
            shutil.copy(library, partial)
            partial.rename(directory)
        return directory / f"{source.stem}.dll"

    def shop(self, settings: str = "") -> tuple[str, ...]:
        return self.command(self.program(HERE / "Shop.cs"), settings=settings)


def find(version: str) -> Dotnet:
    prefix = conda(f"dotnet-runtime-{version}", f"dotnet-runtime={version}").parent
    return Dotnet(version, prefix / "lib/dotnet")
