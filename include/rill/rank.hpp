/// @file
/// A device for each process of a parallel job. It needs no MPI, and may come before MPI_Init.
///
///     rill::Context gpu = rill::open_for_rank();
#pragma once

#include <rill/context.hpp>

namespace rill {

/// This process's number among the job's processes on its node, as torchrun, Open MPI, MVAPICH,
/// MPICH, Cray PALS, jsrun, Flux or Slurm gives it. Nothing if none of them started the process.
/// @local
inline std::optional<size_t> local_rank() {
  const auto rank = detail::get<size_t>(rill_local_rank);
  return rank == RILL_NO_RANK ? std::nullopt : std::optional(rank);
}

/// Opens device `rank` modulo the number of devices, and no other. So ranks share devices evenly,
/// and a rank that the scheduler has given one visible GPU gets that one. The default is the local
/// rank. See rill_context_open_for_rank for which devices they are.
/// @blocks In the driver, the first time. @threads Any. @capture Legal.
inline Context open_for_rank(size_t rank = RILL_NO_RANK) {
  return Context(detail::get<rill_context*>(rill_context_open_for_rank, rank));
}

}  // namespace rill
