/* Frozen: never edit. What the clients know of the backend in backend.c. */
#ifndef FROZEN_CLIENT_H
#define FROZEN_CLIENT_H

#include <rill/rill.h>

/* The one image that it loads. Its kernel, negate(int32_t*), takes this long on its own clock. */
#define FROZEN_IMAGE "a frozen module"
#define FROZEN_KERNEL_NS 1000

#ifdef __cplusplus
extern "C" {
#endif

rill_status register_frozen_backend(void);

#ifdef __cplusplus
}
#endif

#endif
