"""glTF files, with the physics extensions of Khronos and of OMI."""
