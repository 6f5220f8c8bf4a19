slicerMacroBuildScriptedModule(NAME WBDWIAtlas SCRIPTS WBDWIAtlas.py WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT WBDWIAtlas.py)
  set_tests_properties(py_WBDWIAtlas PROPERTIES FIXTURES_REQUIRED WBDWIPackages)
endif()
