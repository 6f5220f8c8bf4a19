cmake_minimum_required(VERSION 3.25...3.28 FATAL_ERROR)
project(WBDWI)

# The addresses are placeholders, here and in WBDWI.json, until the repository is published.
# The extensions index reads them as text, so they can hold no variable.
set(EXTENSION_HOMEPAGE "https://example.org/SlicerWBDWI")
set(EXTENSION_CONTRIBUTORS "The SlicerWBDWI developers")
set(EXTENSION_DESCRIPTION "Skeleton, bone lesions, total diffusion volume and ADC from whole-body diffusion MRI. For research use only.")
set(EXTENSION_ICONURL "https://example.org/SlicerWBDWI/raw/main/Resources/Icons/WBDWISkeleton.png")
set(EXTENSION_SCREENSHOTURLS "https://example.org/SlicerWBDWI/raw/main/docs/images/review.png")
set(EXTENSION_DEPENDS "NA")
set(EXTENSION_LICENSE_FILE "${CMAKE_CURRENT_SOURCE_DIR}/LICENSE")
set(EXTENSION_README_FILE "${CMAKE_CURRENT_SOURCE_DIR}/README.md")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# Copies folders of `root` to where the modules go. Their files are found, so that none can be forgotten.
function(wbdwi_put_beside_modules name root)
  list(TRANSFORM ARGN PREPEND "${root}/" OUTPUT_VARIABLE patterns)
  list(TRANSFORM patterns APPEND "/*")
  file(GLOB_RECURSE resources RELATIVE "${root}" CONFIGURE_DEPENDS ${patterns})
  list(FILTER resources EXCLUDE REGEX "__pycache__")
  set(scripts ${resources})
  list(FILTER scripts INCLUDE REGEX "\\.py$")
  list(FILTER resources EXCLUDE REGEX "\\.py$")
  ctkMacroCompilePythonScript(
    TARGET_NAME ${name}
    SCRIPTS "${scripts}"
    RESOURCES "${resources}"
    SOURCE_DIR "${root}"
    DESTINATION_DIR "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}"
    INSTALL_DIR "${Slicer_INSTALL_QTSCRIPTEDMODULES_LIB_DIR}"
    NO_INSTALL_SUBDIR
    )
endfunction()

wbdwi_put_beside_modules(WBDWIPackages "${CMAKE_CURRENT_SOURCE_DIR}/src" wbdwi wbdwi_slicer)
wbdwi_put_beside_modules(WBDWIResources "${CMAKE_CURRENT_SOURCE_DIR}" Resources)

if(BUILD_TESTING)
  slicer_add_python_test(
    SCRIPT "${CMAKE_BINARY_DIR}/${Slicer_QTSCRIPTEDMODULES_LIB_DIR}/Resources/Scripts/install_packages.py"
    SLICER_ARGS --no-main-window
    )
  set_tests_properties(py_install_packages PROPERTIES FIXTURES_SETUP WBDWIPackages TIMEOUT 3600)
endif()

add_subdirectory(WBDWISkeleton)
add_subdirectory(WBDWIAtlas)
add_subdirectory(UncertaintySeg)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
