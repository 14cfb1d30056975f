cmake_minimum_required(VERSION 3.18)
project(samediff_kernels LANGUAGES NONE)
