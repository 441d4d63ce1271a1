/** @file
 * rill: one stream, event and context API over CUDA, HIP and the host. This is all of its C ABI
 * (C99). Each call says whether it blocks, which threads may make it, and what it does under
 * capture, in the words that docs/reference/api.md defines. Unless a call says otherwise:
 *  - It leaves the thread's current context or device, and its capture mode, as they were.
 *  - A failure changes nothing and takes ownership of nothing. rill_last_error() describes it.
 *  - A destroy call accepts NULL and never fails. What the device still needs is released later.
 *  - It may run release callbacks that have become due. rill holds no lock over any callback.
 *
 * Zero a struct that starts with `size`, and then set `size` to its sizeof. In options, zero
 * means the default, and a NULL pointer means all defaults. */
#ifndef RILL_RILL_H
#define RILL_RILL_H

#include <rill/c/base.h>
#include <rill/c/check.h>
#include <rill/c/completion.h>
#include <rill/c/context.h>
#include <rill/c/copy.h>
#include <rill/c/graph.h>
#include <rill/c/kernel.h>
#include <rill/c/loop.h>
#include <rill/c/memory.h>
#include <rill/c/stream.h>

/** The version of these headers. rill_version() gives that of the library. */
#define RILL_VERSION_MAJOR 0
/** The second of the version's three numbers. */
#define RILL_VERSION_MINOR 3
/** The third. */
#define RILL_VERSION_PATCH 0

#endif
