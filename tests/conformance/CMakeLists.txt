# One suite for every backend. RILL_DEVICE chooses the device.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
rill_test_program(conformance ${sources})
rill_test_on_each_device(conformance conformance)

if("6.3" IN_LIST RILL_HIP_VERSIONS)
  add_test(NAME conformance.hip-6.3.user-objects COMMAND conformance "*native*,*raw capture*,*anyone*")
  set_tests_properties(conformance.hip-6.3.user-objects PROPERTIES LABELS hip ENVIRONMENT
    "RILL_DEVICE=hip:0;GPU_MAX_HW_QUEUES=16;RILL_HIP_USER_OBJECTS=trust;${RILL_HIP_ENVIRONMENT_6.3}")
endif()
