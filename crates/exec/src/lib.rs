//! One sandbox a workspace, through which its commands and file tools go.
