# Stands in for a Slicer build tree. Its macros copy the files that they are given, as Slicer's do when built.
set(Slicer_QTSCRIPTEDMODULES_LIB_DIR modules)
set(Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR modules)
file(TOUCH "${CMAKE_BINARY_DIR}/nothing.cmake")
foreach(name USE_FILE EXTENSION_GENERATE_CONFIG EXTENSION_CPACK)
  set(Slicer_${name} "${CMAKE_BINARY_DIR}/nothing.cmake")
endforeach()

function(ctkMacroCompilePythonScript)
  cmake_parse_arguments(GIVEN NO_INSTALL_SUBDIR "TARGET_NAME;SOURCE_DIR;DESTINATION_DIR;INSTALL_DIR" "SCRIPTS;RESOURCES" ${ARGN})
  foreach(file IN LISTS GIVEN_SCRIPTS GIVEN_RESOURCES)
    configure_file("${GIVEN_SOURCE_DIR}/${file}" "${GIVEN_DESTINATION_DIR}/${file}" COPYONLY)
  endforeach()
endfunction()

function(slicerMacroBuildScriptedModule)
  cmake_parse_arguments(GIVEN WITH_GENERIC_TESTS NAME SCRIPTS ${ARGN})
  ctkMacroCompilePythonScript(
    SCRIPTS ${GIVEN_SCRIPTS} SOURCE_DIR "${CMAKE_CURRENT_SOURCE_DIR}" DESTINATION_DIR "${CMAKE_BINARY_DIR}/modules")
endfunction()

# Tests are named as Slicer names them. Each only reads the script that Slicer would run.
enable_testing()
function(slicer_add_python_test)
  cmake_parse_arguments(GIVEN "" SCRIPT SLICER_ARGS ${ARGN})
  get_filename_component(name "${GIVEN_SCRIPT}" NAME_WE)
  get_filename_component(script "${GIVEN_SCRIPT}" ABSOLUTE)
  add_test(NAME py_${name} COMMAND "${CMAKE_COMMAND}" -E cat "${script}")
endfunction()

function(slicer_add_python_unittest)
  slicer_add_python_test(${ARGN})
endfunction()
set(BUILD_TESTING ON)
