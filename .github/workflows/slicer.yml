# The modules' self-tests and the GUI tests in desktop Slicer, which the test host only stands in for.
name: Slicer
on: [push, pull_request, workflow_dispatch]
permissions:
  contents: read
jobs:
  self-tests:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v7
        with:
          python-version-file: .python-version
      - name: Install Slicer's latest release
        run: |
          sudo apt-get update
          sudo apt-get install -y xvfb libglu1-mesa libpulse-mainloop-glib0 libnss3 libasound2t64 qt5dxcb-plugin libsm6
          mkdir "$RUNNER_TEMP/slicer"
          curl -fL 'https://download.slicer.org/download?os=linux&stability=release' |
            tar -xz --strip-components=1 -C "$RUNNER_TEMP/slicer"
      - run: xvfb-run -a -s "-screen 0 1920x1200x24" make test-slicer SLICER="$RUNNER_TEMP/slicer/Slicer"
