"""The narrow phase's geometry: SAT, GJK, EPA, contact manifolds, time of impact and ray casts. It knows no entities."""
