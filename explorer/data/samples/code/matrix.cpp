#include <cstddef>
#include <iomanip>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace linalg {

// A dense matrix stored in row-major order.
template <typename T>
class Matrix {
public:
    Matrix(std::size_t rows, std::size_t cols)
        : rows_(rows), cols_(cols), cells_(rows * cols) {}

    T& operator()(std::size_t r, std::size_t c) { return cells_[r * cols_ + c]; }
    const T& operator()(std::size_t r, std::size_t c) const { return cells_[r * cols_ + c]; }

    Matrix operator*(const Matrix& rhs) const {
        if (cols_ != rhs.rows_) {
            throw std::invalid_argument("inner dimensions do not match");
        }
        Matrix out(rows_, rhs.cols_);
        // The i-k-j order walks both operands along rows, which suits the cache.
        for (std::size_t i = 0; i < rows_; ++i) {
            for (std::size_t k = 0; k < cols_; ++k) {
                const T scale = (*this)(i, k);
                for (std::size_t j = 0; j < rhs.cols_; ++j) {
                    out(i, j) += scale * rhs(k, j);
                }
            }
        }
        return out;
    }

    friend std::ostream& operator<<(std::ostream& os, const Matrix& m) {
        for (std::size_t r = 0; r < m.rows_; ++r) {
            for (std::size_t c = 0; c < m.cols_; ++c) {
                os << std::setw(9) << m(r, c);
            }
            os << '\n';
        }
        return os;
    }

private:
    std::size_t rows_;
    std::size_t cols_;
    std::vector<T> cells_;
};

}  // namespace linalg

int main() {
    // Chance of a dry or wet day, given the day before.
    linalg::Matrix<double> step(2, 2);
    step(0, 0) = 0.8;
    step(0, 1) = 0.2;
    step(1, 0) = 0.45;
    step(1, 1) = 0.55;

    std::cout << std::fixed << std::setprecision(4) << step * step * step;
}
