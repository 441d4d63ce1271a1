/// @file
/// rill's C++17 API: header-only, over the C ABI in rill.h, whose rules it shares. A failure throws
/// rill::Error. Owners move, views copy, no destructor throws, and only those of PinScope,
/// ImportedMemory and HandlePool wait for the device.
#pragma once

#include <rill/check.hpp>
#include <rill/completion.hpp>
#include <rill/context.hpp>
#include <rill/error.hpp>
#include <rill/event.hpp>
#include <rill/graph.hpp>
#include <rill/ipc.hpp>
#include <rill/loop.hpp>
#include <rill/managed.hpp>
#include <rill/memory.hpp>
#include <rill/module.hpp>
#include <rill/pin.hpp>
#include <rill/progress.hpp>
#include <rill/scratch.hpp>
#include <rill/stream.hpp>
#include <rill/stream_pool.hpp>
#include <rill/upstream.hpp>
#include <rill/wait.hpp>
