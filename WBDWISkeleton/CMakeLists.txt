slicerMacroBuildScriptedModule(NAME WBDWISkeleton SCRIPTS WBDWISkeleton.py WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT WBDWISkeleton.py)
  set_tests_properties(py_WBDWISkeleton PROPERTIES FIXTURES_REQUIRED WBDWIPackages)
endif()
