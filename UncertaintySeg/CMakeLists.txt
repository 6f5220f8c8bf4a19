slicerMacroBuildScriptedModule(NAME UncertaintySeg SCRIPTS UncertaintySeg.py WITH_GENERIC_TESTS)

if(BUILD_TESTING)
  slicer_add_python_unittest(SCRIPT UncertaintySeg.py)
  set_tests_properties(py_UncertaintySeg PROPERTIES FIXTURES_REQUIRED WBDWIPackages)
endif()
