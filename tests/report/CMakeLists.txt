# These drive the front end as the batch tests do, so they share that program and its fixture.
file(GLOB sources CONFIGURE_DEPENDS *_test.cpp)
target_sources(batch-tests PRIVATE ${sources})
