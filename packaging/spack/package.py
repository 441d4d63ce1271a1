"""A recipe for Spack 1.0 and later. It has not been run yet: docs/install.md says how to try it."""

from spack.package import conflicts, depends_on, variant, version
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Rill(CMakePackage):  # type: ignore[misc]
    """One stream, event and context API over CUDA, HIP and the host."""

    # rill has no public address yet, so this version builds only from a checkout.
    version("0.3.0")

    # rill loads the GPU's driver at run time, so it needs no cuda or rocm variant.
    variant("shared", default=True, description="Build librill as a shared library")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("fmt@9:", type="build")

    conflicts("%gcc@:11", msg="rill is built with g++ 12 or later")
    conflicts("platform=darwin")
    conflicts("platform=windows")

    def cmake_args(self) -> list[str]:
        return [
            self.define_from_variant("BUILD_SHARED_LIBS", "shared"),
            self.define("BUILD_TESTING", False),
            self.define("RILL_BUILD_BENCH", False),
        ]
