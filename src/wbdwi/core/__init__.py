"""Values that every layer shares: geometry, volumes, exams, errors and progress."""
