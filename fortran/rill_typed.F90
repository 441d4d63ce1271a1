! Asynchronous copies, and fills, for each type. The module rill joins their generic names.

module rill_typed_int8
#define RILL_ELEMENT integer(int8)
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module

module rill_typed_int16
#define RILL_ELEMENT integer(int16)
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module

module rill_typed_int32
#define RILL_ELEMENT integer(int32)
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module

module rill_typed_int64
#define RILL_ELEMENT integer(int64)
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module

module rill_typed_real32
#define RILL_ELEMENT real(real32)
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module

module rill_typed_real64
#define RILL_ELEMENT real(real64)
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module

module rill_typed_complex32
#define RILL_ELEMENT complex(real32)
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module

module rill_typed_complex64
#define RILL_ELEMENT complex(real64)
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module

module rill_typed_logical
#define RILL_ELEMENT logical
#include "rill_typed.fi"
#undef RILL_ELEMENT
end module
