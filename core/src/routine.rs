//! The steps that solvers are made of. Each takes a batch of row-major matrices of so many rows and columns.

/// A GPU has kernels for small matrices and for panels, in `templates/linalg/`. The CPU takes a matrix of any size
/// whole, and has only the routines up to `Svd`. Each variant lists its outputs, and then its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Routine {
    /// The lower factor, from the lower triangle. It has a NaN or a tiny pivot if there is no such factor.
    Cholesky,
    /// The solutions, from the triangles and the right-hand sides. The latter have the routine's columns.
    Substitute(Substitution),
    /// For each tile, its L and U in one transposed square, and the rows that they are of; from the matrices.
    Lu(Pivoting),
    /// Q and R of each tile, from matrices that are not wide. If there are several tiles, the last is padded with zeros.
    Householder,
    /// The ascending eigenvalues and perhaps the transposed eigenvectors, from the lower triangle.
    Eigh {
        has_vectors: bool,
    },
    /// The powers of two that balance each row with its column, from square matrices.
    Balance,
    /// The Schur form and perhaps its transposed basis, from square matrices. The form may have blocks of two rows on its
    /// diagonal, and each of its rows starts with an extra zero.
    Schur {
        has_vectors: bool,
    },
    /// The eigenvectors, from upper triangles.
    Eigenvectors,
    /// The singular values and perhaps the transposes of U and V, from square matrices. Only on the CPU.
    Svd {
        has_vectors: bool,
    },
    /// An order of all the rows, from the chosen ones that are to come first.
    Permute,
    /// The descending singular values and perhaps the transpose of U · S, from square matrices.
    Jacobi {
        has_vectors: bool,
    },
    /// The reflections, the diagonal, the subdiagonal and two scratch arrays, from Hermitian matrices.
    Tridiagonalise,
    /// The three steps that join the eigenproblems of two halves of a tridiagonal matrix.
    Deflate,
    Secular,
    RotateBack,
}

impl Routine {
    /// What `explain` calls it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Cholesky => "cholesky",
            Self::Substitute(_) => "substitute",
            Self::Lu(_) => "lu",
            Self::Householder => "householder",
            Self::Eigh { .. } => "eigh",
            Self::Balance => "balance",
            Self::Schur { .. } => "schur",
            Self::Eigenvectors => "eigenvectors",
            Self::Svd { .. } => "svd",
            Self::Permute => "permute",
            Self::Jacobi { .. } => "jacobi",
            Self::Tridiagonalise => "tridiagonalise",
            Self::Deflate => "deflate",
            Self::Secular => "secular",
            Self::RotateBack => "rotate_back",
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Substitution {
    pub is_upper: bool,
    pub has_unit_diagonal: bool,
    /// Whether the triangle is stored transposed, and whether the sides and solutions are.
    pub is_transposed: bool,
    pub are_sides_transposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pivoting {
    Partial,
    /// Among so many rows, which a second input lists.
    Among(usize),
    /// The rows stay in order, and each pivot is moved away from zero by 1.
    Shifted,
}
