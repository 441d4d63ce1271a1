# One suite for every backend. RILL_DEVICE chooses the device.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
rill_test_program(conformance ${sources})
rill_test_on_each_device(conformance conformance)
