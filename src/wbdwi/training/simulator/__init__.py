"""From label maps to DWI and Dixon exams with known truth."""
