"""Height fields and compounds that are edited in place, and ground that is solid below its surface.

An assignment to a collider wakes all that it touches. An edit disturbs only its `neighbours`, and `lifting` puts those
that it has buried back on top. `burial` finds the bodies that have got into the ground in other ways. `editing` is what
a collider's methods call.
"""
