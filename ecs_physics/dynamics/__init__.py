"""The rows and values of the simulation that are no component: bodies, contacts, joint constraints and motions."""
